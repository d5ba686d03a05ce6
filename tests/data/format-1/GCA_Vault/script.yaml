- calls: [{bash: {command: echo one >> log.txt; seq 9000}}, {remember: {name: lock, value: "a<b & 100%%"}}]
- calls: [{complete: {evidence: It is logged.}}]
- {role: review, calls: [{finish: {summary: It is there.}}]}
- calls: [{save_skill: {name: count, description: Count lines., instructions: Run wc., check: wc log.txt}}]
  usage: {input: 15000}
- role: handoff
  text: <state>Logged.</state><next_steps>Log more.</next_steps><fact name="port">08123</fact>
- role: shadow
  text: <notes>One line a generation.</notes><gaps>Which file?</gaps>
- {generation: 2, calls: [{complete: {evidence: Early.}}]}
- calls: [{delegate: {task: Count the lines., read_only: true}}]
- {role: delegate, text: There is one.}
- calls: [{bash: {command: echo two >> log.txt}}, {complete: {evidence: Now it is logged.}}]
- {calls: [{finish: {summary: Early.}}], usage: {input: 15000}}
- {generation: 3, calls: [{ask_operator: {question: "Which colour?"}}]}
- calls: [{bash: {command: echo three >> log.txt}}]
- calls: [{finish: {summary: Done.}}]
