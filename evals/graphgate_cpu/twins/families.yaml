# What a family's published files would say, where transformers' defaults do not. A text-only
# family needs no entry. families.py explains the keys.

qwen2_5_vl: &qwen
  image: <|vision_start|><|image_pad|><|vision_end|>
  video: <|vision_start|><|video_pad|><|vision_end|>
  tokens:
    image_token_id: <|image_pad|>
    video_token_id: <|video_pad|>
    vision_start_token_id: <|vision_start|>
    vision_end_token_id: <|vision_end|>
  config: &sections {text_config: {rope_parameters: {mrope_section: [16, 24, 24]}}}

qwen2_vl:
  <<: *qwen
  pixels: {size: {shortest_edge: 3136, longest_edge: 1003520}}  # SGLang takes no other
  also_saved: {vision_config: {in_chans: 3}}

qwen3_vl: &qwen3
  <<: *qwen
  pixels: {patch_size: 16}
  config: {text_config: {rope_parameters: {mrope_section: [24, 20, 20], mrope_interleaved: true}}}

qwen3_vl_moe: {<<: *qwen3, processor_of: qwen3_vl, transposed: '\.experts\.'}

qwen3_5: &qwen35
  <<: *qwen3
  config:
    text_config:
      rope_parameters: {mrope_section: [11, 11, 10], mrope_interleaved: true}
    vision_config: {deepstack_visual_indexes: []}
  also_saved: {text_config: &interval {full_attention_interval: 4}}

qwen3_5_moe: {<<: *qwen35, processor_of: qwen3_5}
qwen3_5_text: {also_saved: *interval}
qwen3_5_moe_text: {also_saved: *interval}
qwen3_next: {also_saved: *interval}

glm4v: &glm
  image: <|begin_of_image|><|image|><|end_of_image|>
  video: <|begin_of_video|><|video|><|end_of_video|>
  tokens:
    image_token_id: <|image|>
    video_token_id: <|video|>
    image_start_token_id: <|begin_of_image|>
    image_end_token_id: <|end_of_image|>
    video_start_token_id: <|begin_of_video|>
    video_end_token_id: <|end_of_video|>
  config: {text_config: {rope_parameters: {mrope_section: [8, 12, 12], partial_rotary_factor: 0.5}}}

glm4v_moe: {<<: *glm, processor_of: glm4v}

glm_ocr: {<<: *glm, processor_of: glm46v,
          config: {text_config: {rope_parameters: {mrope_section: [16, 24, 24], partial_rotary_factor: 1.0}}}}

gemma3:
  image: <start_of_image>
  tokens: {boi_token_index: <start_of_image>, eoi_token_index: <end_of_image>, image_token_index: <image_soft_token>}
  named: {boi_token: <start_of_image>, eoi_token: <end_of_image>, image_token: <image_soft_token>}
  pixels: {size: {height: 224, width: 224}}
  processor: {image_seq_length: 64}
  config:
    mm_tokens_per_image: 64
    text_config: {rope_parameters: {full_attention: {rope_type: linear, factor: 8.0}}}
    vision_config: {image_size: 224, patch_size: 14, vision_use_head: false}
  renamed: &tower {'vision_tower\.(?!vision_model)': vision_tower.vision_model.}

gemma4: &gemma4
  image: <|image|>
  tokens: {boi_token_id: <|image>, eoi_token_id: <image|>, image_token_id: <|image|>, video_token_id: <|video|>,
           boa_token_id: <|audio>, eoa_token_index: <audio|>, audio_token_id: <|audio|>}
  named: {boi_token: <|image>, eoi_token: <image|>, image_token: <|image|>,
          boa_token: <|audio>, eoa_token: <audio|>, audio_token: <|audio|>}
  pixels: {max_soft_tokens: 70}
  config: {vision_config: {patch_size: 16}}

gemma4_unified: *gemma4

paddleocr_vl:
  image: <|IMAGE_START|><|IMAGE_PLACEHOLDER|><|IMAGE_END|>
  template: "<|begin_of_sentence|>{% for m in messages %}{{ m.role | title }}: {% for p in m.content %}\
    {% if p.type == 'text' %}{{ p.text }}{% else %}IMAGE{% endif %}{% endfor %}{{ '\\n' }}{% endfor %}Assistant: "
  tokens: {image_token_id: <|IMAGE_PLACEHOLDER|>, video_token_id: <|video_pad|>,
           vision_start_token_id: <|IMAGE_START|>, vision_end_token_id: <|IMAGE_END|>}
  named: {image_token: <|IMAGE_PLACEHOLDER|>}
  config: *sections
  also_saved: {text_config: {rope_is_neox_style: true}, vision_config: {tokens_per_second: 2}}

mistral3:
  image: "[IMG]"
  tokens: {image_token_index: "[IMG]"}
  named: {image_break_token: "[IMG_BREAK]", image_end_token: "[IMG_END]"}
  pixels: {patch_size: 14, size: {longest_edge: 224}}
  processor: {patch_size: 14, spatial_merge_size: 2}
  config: {vision_config: {image_size: 224}}

llava:
  image: <image>
  tokens: {image_token_index: <image>}
  pixels: {size: {shortest_edge: 112}, crop_size: 112}
  processor: {patch_size: 14, num_additional_image_tokens: 1, vision_feature_select_strategy: default}
  config: {image_seq_length: 64, vision_config: {image_size: 112}}
  renamed: *tower

llama4:
  image: <|image|>
  tokens: {boi_token_index: <|image_start|>, eoi_token_index: <|image_end|>, image_token_index: <|patch|>}
  named: {image_token: <|image|>, x_token: <|tile_x_separator|>, y_token: <|tile_y_separator|>}
  pixels: {size: {height: 112, width: 112}, max_patches: 4}
  has_index: true  # or SGLang leaves out the vision tower
  # With that norm, SGLang casts queries and keys to bfloat16, and can't run in float32.
  config: {text_config: {use_qk_norm: false}, vision_config: {image_size: 112}}

cohere2_vision:
  image: <|IMG_PATCH|>
  tokens: {image_token_id: <|IMG_PATCH|>}
  named: {image_token: <|IMG_PATCH|>, boi_token: <|START_OF_IMG|>, eoi_token: <|END_OF_IMG|>,
          img_line_break_token: <|IMG_LINE_BREAK|>}
  pixels: {size: {height: 128, width: 128}, patch_size: 4, max_patches: 2}
  config: {text_config: {model_type: cohere2_moe}, vision_config: {image_size: 128, vision_use_head: false}}

lfm2_vl:
  image: <image>
  tokens: {image_token_id: <image>}
  named: {image_start_token: <|image_start|>, image_end_token: <|image_end|>}
  pixels: {do_image_splitting: false, min_image_tokens: 4, max_image_tokens: 64}
  config: {text_config: {layer_types: [conv, conv, full_attention, conv], num_hidden_layers: 4},
           vision_config: {vision_use_head: false}}
  renamed: *tower

internvl:  # SGLang loads this layout as Intern-S1, which shares InternVL's tower and processor
  image: <image>
  tokens: {image_token_id: <image>}
  named: {context_image_token: <image>, start_image_token: <img>, end_image_token: </img>, video_token: <video>,
          sglang_image_token: <IMG_CONTEXT>}
  pixels: {size: {height: 448, width: 448}, image_mean: [0.485, 0.456, 0.406], image_std: [0.229, 0.224, 0.225]}
  processor: {image_seq_length: 16}
  config: {image_seq_length: 16, tie_word_embeddings: false, vision_config: {patch_size: [56, 56]}}
  renamed:
    '^(?=vision_tower|multi_modal_projector)': model.
    '^language_model\.model\.': model.language_model.
    '^language_model\.(?=lm_head)': ''
  also_saved:
    architectures: [InternS1ForConditionalGeneration]
    text_config: {architectures: [Qwen2ForCausalLM]}
    vision_config: {drop_path_rate: 0.0, dropout: 0.0, initializer_factor: 1.0}
