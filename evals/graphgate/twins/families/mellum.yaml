# By default no layer has a window, and SGLang 1.0.1 then refuses it.
sizes: {layer_types: [full_attention, sliding_attention, sliding_attention, sliding_attention]}
