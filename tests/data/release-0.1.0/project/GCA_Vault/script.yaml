- text: I will plan first.
  calls:
    - plan: {tasks: "- [ ] Log one\n    check: grep -q one log.txt\n- [ ] Log two\n    artifact: log.txt"}
- calls: [{complete: {evidence: It is too early.}}]
- calls:
    - bash: {command: echo one >> log.txt}
    - remember: {name: lock, value: "a<b & 100%", basis: observed, check: test -e log.txt}
    - remember: {name: care, value: Be careful with wc., kind: correction, skill: count}
    - complete: {evidence: One is logged.}
- calls: [{delegate: {task: Log two., context_depth: recent}}]
- {role: delegate, generation: 1, calls: [{bash: {command: echo two >> log.txt}}], usage: {input: 45000}}
- {role: delegate, generation: 1, text: "<state>Two is logged.</state><next_steps>Report it.</next_steps>"}
- {role: delegate, generation: 1, calls: [{finish: {summary: Two is logged.}}]}
- {calls: [{complete: {evidence: Two is logged.}}]}
- {role: review, calls: [{finish: {summary: Both words are there.}}]}
- calls: [{save_skill: {name: tally, description: Count the lines., instructions: Run wc., check: wc log.txt}}]
  usage: {input: 27000}
- calls: [{write_file: {path: GCA_Vault/Runtime/Working_Scratch.md, content: The log has two words.}}]
  usage: {input: 45000}
- role: handoff
  text: >-
    <state>Two words are logged.</state><roadblocks>The third is not known.</roadblocks>
    <next_steps>Ask for the third.</next_steps><fact name="port" basis="observed">08123</fact>
- {role: shadow, text: "<notes>One word goes on a line.</notes><questions>Why?</questions><gaps>Which file?</gaps>"}
- role: curate
  text: <promote name="port">Every agent needs it.</promote><archive name="greeting">That mission is over.</archive>
- {generation: 2, calls: [{ask_operator: {question: "Which word is next?"}}]}
- calls: [{bash: {command: echo wrong >> log.txt; sleep 60}}]
- calls: [{ask_operator: {question: "May I go on?"}}]
- calls: [{bash: {command: echo three >> log.txt}}]
- calls: [{finish: {summary: Three words are logged.}}]
