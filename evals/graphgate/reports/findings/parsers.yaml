# Parsers, on forced output. `seen` has the parsers that a finding is about, and one example.
parsers_asked: {detail: "{{ tested }} parsers read {{ replies | count }} forced replies, whole and streamed"}
parsers_not_tested:
  what: "found no text for these, so they were not tested: {{ parsers | some }}"
few_parsers_tested:
  what: "reads no text that was made for {{ parsers | length }} of its parsers, so they were not tested"
  detail: "They are {{ parsers | some }}"
  next: look for an exception in the server's log. With --against, the other build's texts are used
output_not_forced:
  what: takes no forced output, so no parser was tested
  next: "give the variant `env: {GRAPHGATE_CPU_FORCED_OUTPUT: 1}`, and launch it on the CPU"
parser_faults:
  what: "does not give back some forced text, with {{ seen.parsers | length }} parsers"
  detail: &unlike_the_text >-
    Given {{ seen.text | quoted }} ({{ seen.case }}), {{ seen.split }}, {{ seen.parser }} has {{ seen.got | quoted }} for `{{ seen.part }}`,
    and not {{ seen.wanted | quoted }}. parsers.jsonl has every reply
new_parser_faults:
  what: "has a new parser that does not give back some forced text: {{ seen.parsers | some(most=4) }}"
  detail: *unlike_the_text
parser_broken:
  what: "parses replies worse than {{ against }}, with {{ seen.parsers | some(most=4) }}"
  detail: &unlike_the_build >-
    Given {{ seen.text | quoted }} ({{ seen.case }}), {{ seen.split }}, {{ seen.parser }} has {{ seen.got | quoted }} for `{{ seen.part }}`,
    and had {{ seen.wanted | quoted }}. Differences in all: {{ seen.count | count }}
  next: &where_to_look compare the two builds' parsers.jsonl, which have every text and reply
parser_differs:
  what: "parses replies unlike {{ against }}, and not clearly better, with {{ seen.parsers | some(most=4) }}"
  detail: *unlike_the_build
  next: *where_to_look
parser_mended:
  detail: "{{ seen.parsers | some(most=4) }} now gets right what {{ against }} got wrong, as in {{ seen.case }}, {{ seen.split }}"
grammar_changed:
  what: "holds tool calls to another grammar than {{ against }}, and that was not tested: {{ parsers | some(most=4) }}"
  detail: Both grammars allow the same of the forced texts
  next: test what the new grammar allows or refuses with a test of SGLang's own
parser_gone:
  what: "no longer has {{ parsers | some }}"
changed_parser_not_tested:
  what: "has a new or changed parser for which no text could be made, so it was not tested: {{ parsers | some }}"
  next: give the detector a structural tag or `structure_info`, from which a text can be made
parser_not_compared:
  what: "was given other texts than {{ against }}, so {{ parsers | some(most=4) }} could not be compared"
  next: run it again, with --against naming a commit or a release
parsers_not_on_other_build:
  what: "has nothing to compare its parsers with, as {{ against }} was not asked for all of its own"
  next: look at that server's log, in against/
