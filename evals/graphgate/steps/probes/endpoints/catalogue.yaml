# What the probe `endpoints` asks. $IMAGE stands for an image's URL.

# These are only for the rest of this file to name.
parts:
  - &ask {role: user, content: Say the word on the card.}
  - &said {role: assistant, content: The card says it all.}
  - &again {role: user, content: And the other.}
  - &note {role: system, content: Answer in order.}
  - &text {type: text, text: It is on the card.}
  - &schema {type: object, properties: {a: {type: integer, enum: [1, 2]}}, required: [a], additionalProperties: false}
  - &look {name: look, description: The card., parameters: *schema, strict: false}
  # Of /v1/responses:
  - &function {<<: *look, type: function}
  - &deferred {<<: *function, name: turn, defer_loading: true}
  - &namespace {type: namespace, name: cards, description: For cards., tools: [*function]}
  - &search {type: tool_search, execution: client, description: Find a tool., parameters: *schema}
  - &call {type: function_call, call_id: c1, name: look, arguments: '{"a": 1}'}
  - &result {type: function_call_output, call_id: c1, output: It is on the card.}
  - &input-text {type: input_text, text: It is on the card.}
  - &thought {type: reasoning, id: r1, summary: [], content: [{type: reasoning_text, text: Look at it.}]}
  # The penalties keep random weights from writing spaces without end, which JSON allows.
  - &forced
    {max_output_tokens: 80, parallel_tool_calls: false, stream: true, include: [],
     frequency_penalty: 2, presence_penalty: 2, repetition_penalty: 2}
  # Of /v1/messages:
  - &tool {name: look, description: The card., input_schema: *schema}
  - &other-tool {<<: *tool, name: turn}
  - &use {role: assistant, content: [{type: tool_use, id: c1, name: look, input: {a: 1}}]}
  - &found {type: search_result, title: Cards, source: The card, content: [*text]}
  - &addition {type: tool_addition, tool: {type: tool_definition, definition: *other-tool}}

# Each is a chat request, which is then put to every endpoint that has words for all of its fields.
conversations:
  plain text: {messages: [*ask]}
  a system message and several turns: {messages: [*note, *ask, *said, *again]}
  a stop string: {messages: [*again], stop: [], max_tokens: 6}  # it is given a piece of its own reply
  an image:
    messages: [{role: user, content: [{type: image_url, image_url: {url: $IMAGE}}, *text]}]
  tools and a result:
    tools: [{type: function, function: *look}]
    messages:
      - *ask
      - role: assistant
        content: I look.
        tool_calls: [{id: c1, type: function, function: {name: look, arguments: '{"a": 1}'}}]
      - {role: tool, tool_call_id: c1, content: It is on the card.}

# Each replaces some fields of what `plain text` is on that endpoint. With `stream`, it is asked both ways.
# It is compared with the other build's. A server may refuse it, and some are meant to be refused.
variations:
  /v1/chat/completions:
    thinking with an effort: {thinking: {type: enabled, effort: high}, stream: true}
    a numeric effort: {reasoning: {effort: "0.5"}}
    thinking turned off: {reasoning_effort: "off"}
    a bare schema: {response_format: {type: json_schema, schema: *schema}}
    any JSON object: {response_format: {type: json_object}, messages: [{role: user, content: Answer in JSON.}]}
    a reply to go on with: {messages: [*ask, *said], continue_final_message: true}
    the ids beside the reply: {return_input_ids_in_sglext: true, return_output_ids_in_sglext: true, stream: true}
    a template of its own: {chat_template_kwargs: {chat_template: x}}
    no messages: {messages: []}
  /v1/completions:
    a prompt of text: {prompt: The card says}
    an echo: {prompt: The card says, echo: true, stream: true}
  /generate:
    a prompt of text: {input_ids: null, text: The card says}
  /v1/tokenize:
    no opening of a reply: {add_generation_prompt: false}
    a prompt of text: {messages: null, prompt: The card says}
    several prompts: {messages: null, prompt: [The card, says], add_special_tokens: false}
  /v1/detokenize:
    a token that there is not: {tokens: [[100000000]]}
  /v1/responses:
    a prompt of text: {input: Say the word.}
    thinking with an effort: {reasoning: {effort: high}, stream: true}
    thinking turned off: {reasoning: {effort: none}}
    earlier thoughts: {input: [*ask, *thought, *said, *again]}
    a JSON schema: {text: {format: {type: json_schema, name: card, schema: *schema}}}
    any JSON object: {text: {format: {type: json_object}}}
    a result in parts: {tools: [*function], input: [*ask, *call, {<<: *result, output: [*input-text, *input-text]}]}
    a result with an image:
      tools: [*function]
      input:
        - *ask
        - *call
        - {<<: *result, output: [*input-text, *input-text, {type: input_image, image_url: $IMAGE}, {type: input_image, file_id: f1}]}
    a named tool: {<<: *forced, tools: [*function], tool_choice: {type: function, name: look}}
    a tool in a namespace:
      {<<: *forced, tools: [*namespace], tool_choice: {type: function, name: look, namespace: cards}}
    tools that a search found:
      instructions: Answer in order.
      tools: [*search, *deferred, *namespace]
      input:
        - *ask
        - *thought
        - {type: tool_search_call, call_id: s1, execution: client, arguments: {a: 1}}
        - {type: tool_search_output, call_id: s1, execution: client, tools: [*deferred, *namespace]}
    a search by the server: {tools: [{<<: *search, execution: server}]}
    a tool that is not loaded: {tools: [*deferred], tool_choice: {type: function, name: turn}}
    arguments that are no JSON: {tools: [*function], input: [*ask, {<<: *call, arguments: "{"}, *result]}
    an earlier response that there is not: {previous_response_id: resp_none}
    a template of its own: {chat_template_kwargs: {chat_template: x}}
  /v1/messages:
    thinking with an effort: {thinking: {type: adaptive, display: omitted}, output_config: {effort: high}, stream: true}
    thinking turned off: {thinking: {type: disabled}}
    earlier thoughts:
      messages: [*ask, {role: assistant, content: [{type: thinking, thinking: Look at it.}, *text]}, *again]
    a JSON schema: {output_config: {format: {type: json_schema, schema: *schema}}}
    system messages among the turns:
      system: [*text]
      messages: [*note, *ask, *note, *said, *note, {role: user, content: [*text, *text]}, *note]
    system messages for one turn:
      messages: [*ask, &fleeting {role: system, content: [*text], clear_at: next_user_message}, *said, *again, *fleeting]
    a system message out of place: {messages: [*ask, *fleeting, *again]}
    search results:
      tools: [*tool]
      messages:
        - {role: user, content: [*found, {<<: *found, source: {text: The card}}]}
        - *use
        - {role: user, content: [{type: tool_result, tool_use_id: c1, content: [*found]}]}
    a tool that is added later:
      system: Answer in order.
      tools: [*tool]
      messages: [{role: user, content: [*found]}, {role: system, content: [*addition, *addition]}]
    a tool that a result loads:
      tools: [*tool, {<<: *other-tool, defer_loading: true}]
      messages:
        - *ask
        - *use
        - {role: user, content: [{type: tool_result, tool_use_id: c1, content: [{type: tool_reference, tool_name: turn}]}]}
    a tool that a user adds: {messages: [{role: user, content: [*addition]}]}
    no tool at all: {tools: [*tool], tool_choice: {type: none}}
  /v1/decisions:
    a choice: {}
  /v1/systemone:
    a choice: {}
