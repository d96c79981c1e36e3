//! Recognises a provider's word that a request does not fit the model.
//!
//! No two providers share a code for it, and many have none, so this goes by their wording too.

/// The codes of OpenAI in both of its formats, of llama.cpp, and of Anthropic for a body that is too large.
const CODES: [&str; 4] = [
    "context_length_exceeded",
    "exceed_context_size_error",
    "request_too_large",
    "request_json_values_limit_exceeded",
];

/// Parts of messages, in lower case.
const PHRASES: [&str; 17] = [
    // OpenAI, and vLLM, SGLang, DeepSeek, Mistral and OpenRouter, which follow it.
    "context length",
    "context_length",
    "context window",
    "input tokens exceed the configured limit",
    // Anthropic.
    "prompt is too long",
    "context limit",
    // llama.cpp and LM Studio.
    "context size",
    // vLLM's check of the prompt alone.
    "maximum model length",
    // Gemini.
    "exceeds the maximum number of tokens allowed",
    // Bedrock and Cohere.
    "input is too long",
    "too many input tokens",
    "too many tokens",
    // xAI.
    "maximum prompt length",
    // Groq and Cerebras.
    "reduce the length of the messages",
    // Text Generation Inference.
    "`inputs` tokens + `max_new_tokens` must be",
    // Other compatible servers.
    "maximum input length",
    "input too long",
];

/// Whether an error with these codes and this message says so. A limit on tokens per minute is
/// worded much the same, so the caller must rule that out.
pub(super) fn is_too_long(codes: &[&str], message: &str) -> bool {
    let message = message.to_lowercase();
    codes.iter().any(|code| CODES.contains(code))
        || PHRASES.iter().any(|phrase| message.contains(phrase))
}
