"""The table of all endpoints."""

from graphgate.engine.endpoints import anthropic, decisions, ollama, openai, responses, tokens

CHAT = openai.CHAT
ENDPOINTS = (
    CHAT,
    openai.SAGEMAKER,
    openai.COMPLETIONS,
    responses.RESPONSES,
    anthropic.MESSAGES,
    anthropic.COUNT_TOKENS,
    ollama.CHAT,
    tokens.GENERATE,
    tokens.VERTEX,
    tokens.PROMPT_LOGPROBS,
    tokens.SCORE,
    tokens.TOKENIZE,
    tokens.DETOKENIZE,
    decisions.DECISIONS,
    decisions.SYSTEM_ONE,
)
