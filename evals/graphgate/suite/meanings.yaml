# What an editor shows for each key of a suite or a preset.
model: A model's id on the Hugging Face Hub, or its folder.
extends: Another suite, preset or variant, whose settings this one starts from.
preset: How answers are sampled. A preset's name, a file, a mapping, or `none`.
server: What all variants share.
variants: The ways to launch the server, by name.
baseline: The variant that the others are compared with. By default, the first.
probes: Short requests with known answers. `all`, `none`, or names from `graphgate list probes`.
known_answers: Set to false for random weights, where drift is the only evidence.
drift_tolerance: How far log-probabilities may lie from the baseline's, or `warn` to never fail.
evals: Sets of questions, by name. `graphgate list evals` has the benchmarks.
margin: The loss against the baseline that is too small to matter, such as 1%. Or `off`.
deadline: When the run stops itself, such as 55m.
fast: Stop each eval as soon as its verdict is settled.
reference: A file from `graphgate record`, to compare with.
reference_model: Accept a reference or a run folder of this other model.
guards: Patterns of SGLang's files. `/rerun-test --changed` selects this when one has changed.
false_alarm_budget: How often the comparisons of a whole healthy run may fail it.
largest_image: Check that GPU memory is left when the largest images are sent.
long_prompts: Check how the time of prefill grows with a prompt's length.

args: "SGLang's own flags, such as `tp-size: 2`."
env: Environment variables for the server.
expect: What must be seen on the live server, or the variant has no verdict.
command: What starts the server, in place of `python -m sglang.launch_server`.
startup_timeout: How long the server may take to start.
stall_timeout: How long the server may generate nothing.
optional: Run this variant only when --variant names it.
regressions: CPU tests to run before this variant is launched.
first_stage: Registered tests that a pull request runs on a CPU before it takes a GPU.

settings: The values that the server must report for these flags.
prefill_graph: An image prompt must run in the prefill graph. Needs `enable-metrics`.
draft_acceptance: Speculation must get a draft token accepted in each eval.
replayed_tokens: The server's log must show encoder replay.

benchmark: Whose prompt, grading and questions to use. By default, the eval's own name.
scoring: "`answer` grades whole replies. `likelihood` takes the right option's probability."
threshold: The least score, such as 75%. Optional where there is something to compare with.
examples: How many questions to ask.
subjects: Ask only the questions of these subjects.
concurrency: Requests in flight.
protocol: How questions are sent and replies are read. `sgl-eval` does just as that tool does.
data: A file of questions, in place of the download.
revision: The revision of the Hub's dataset.
max_truncated: Fail if more than this share of replies is cut off.
max_empty: Fail if more than this share of replies is empty.
max_unparsed: Fail if more than this share of replies has no answer that can be read.
blank_images: For `drawn`. Send white images, to see that a blind model fails.

margin_mib: The least memory that must stay free, in MiB.
max_pixels: The size of the largest image. By default, the model's own limit.
timeout: How long the check may take.
lengths: The prompts' lengths, in tokens.
repeats: How often each length is timed.

matches: Patterns of model names, which make this the preset of a family.
temperature: 0 always takes the likeliest token.
top_p: Sample among the likeliest tokens that make up this much probability.
top_k: Sample among this many of the likeliest tokens.
min_p: Leave out tokens under this share of the likeliest one's probability.
repetition_penalty: Over 1, tokens that were seen before get less likely.
presence_penalty: Taken off the score of each token that the reply already has.
frequency_penalty: Taken off a token's score for each time that the reply has it.
max_tokens: The most tokens that a reply may have.
stop: Texts that end a reply.
seed: The seed for sampling.
thinking: Whether the model thinks before it answers.
reasoning_effort: How long the model thinks. A level such as `high`, or a number up to 0.99.
chat_template_kwargs: Values for the model's chat template.
system_prompt: A system message before each question.
extra_body: Any other fields of the request.
