# This script uses every key, role and kind of stop that the release accepts.
- text: I will write the first word.
  calls:
    - bash: {command: echo one >> words.txt}
    - remember: {name: file, value: words.txt}
  stop: end
  usage: {input: 2000, output: 50, cache_read: 700, cache_write: 300, cache_write_long: 100}
- role: primary
  text: This reply is cut
  calls:
    - bash: {command: echo never >> words.txt}
  stop: cut
- calls:
    - delegate: {task: Count the words., read_only: true}
- role: delegate
  text: There is one word.
- text: I decline.
  stop: refusal
- calls:
    - read_file: {path: words.txt}
  usage: {input: 12000}
- role: shadow
  text: <notes>One word goes on a line.</notes>
- role: handoff
  generation: 1
  text: <state>The first word is written.</state><next_steps>Write the second word.</next_steps>
- generation: 2
  text: I will write the second word.
  calls:
    - bash: {command: echo two >> words.txt}
    - finish: {summary: Two words are written.}
- role: review
  text: Both words are there.
  calls:
    - finish: {summary: Both words are there.}
- role: curate
  text: <promote name="file">Every agent needs it.</promote>
