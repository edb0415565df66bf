"""llama.cpp in this process, from tokens to logits. No other package imports llama_cpp."""
