image: <|IMAGE_START|><|IMAGE_PLACEHOLDER|><|IMAGE_END|>
template: "<|begin_of_sentence|>{% for m in messages %}{{ m.role | title }}: {% for p in m.content %}\
  {% if p.type == 'text' %}{{ p.text }}{% else %}IMAGE{% endif %}{% endfor %}{{ '\\n' }}{% endfor %}Assistant: "
tokens: {image_token_id: <|IMAGE_PLACEHOLDER|>, video_token_id: <|video_pad|>,
         vision_start_token_id: <|IMAGE_START|>, vision_end_token_id: <|IMAGE_END|>}
named: {image_token: <|IMAGE_PLACEHOLDER|>}
config: {text_config: {rope_parameters: {mrope_section: [16, 24, 24]}}}
also_saved: {text_config: {rope_is_neox_style: true}, vision_config: {tokens_per_second: 2}}
