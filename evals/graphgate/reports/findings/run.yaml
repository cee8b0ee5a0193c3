# The run as a whole. These stand alone, with no variant's name.
not_merged: {what: "The shards do not belong together: {{ problem }}"}
no_variant: {what: No variant ran}
class_unfinished: {what: The test class did not run to its end, next: run it again}
mixed_engines:
  what: The variants ran on different versions of SGLang
  detail: &versions "{% for name, version in versions.items() %}{{ name }}: {{ version }}{{ ', ' if not loop.last }}{% endfor %}"
  next: run them all on one build
mixed_weights:
  what: The variants ran on different revisions of the model
  detail: *versions
  next: pin one with the flag `revision`

not_covered:
  what: "The two builds differ in {{ parts | join(', ') }}, which the overlay does not cover"
  detail: Both servers ran with the installed compiled packages, so that part of the change was not tested
  next: "install each build in an environment of its own, and give a variant a `command` that uses the other"
same_code:
  what: "The build under test has the same code as {{ against }}, so no change was tested"
