// logits NAME WIDTH GGUF TOKEN...: writes the logits after the tokens, given WIDTH at a time.
// It does what context.py does, for a CPU on which there is no Python.
#include <cstdio>
#include <cstdlib>

#include "ggml-cpu.h"
#include "kernels.h"
#include "llama.h"

std::vector<ggml_backend_buffer_type_t>& ggml_backend_cpu_get_extra_buffer_types();
extern "C" void ggml_barrier(void*), ggml_threadpool_chunk_set(void*, int);
extern "C" int ggml_threadpool_chunk_add(void*, int);
EXPORT void install(const host::Functions*);
EXPORT void choose(const InstructionSet*);

int main(int count, char** arguments) {
    llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
    llama_backend_init();
    const void* functions[] = {(void*)ggml_backend_cpu_get_extra_buffer_types,
                               (void*)ggml_backend_cpu_buffer_type,
                               (void*)ggml_op_desc,
                               (void*)ggml_type_name,
                               (void*)ggml_barrier,
                               (void*)ggml_threadpool_chunk_set,
                               (void*)ggml_threadpool_chunk_add,
                               (void*)ggml_is_numa};
    const auto table = read<host::Functions>(functions);
    install(&table);
    choose(find_instruction_set(arguments[1]));

    llama_model_params loading = llama_model_default_params();
    loading.use_extra_bufts = false;
    llama_model* model = llama_model_load_from_file(arguments[3], loading);
    llama_context_params settings = llama_context_default_params();
    settings.n_seq_max = 2, settings.n_ctx = 512, settings.n_threads = settings.n_threads_batch = 1;
    settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    settings.kv_unified = false, settings.swa_full = true;
    llama_context* context = llama_init_from_model(model, settings);

    std::vector<llama_token> tokens;
    for (int i = 4; i < count; i++) tokens.push_back(atoi(arguments[i]));
    for (size_t start = 0, width = atoi(arguments[2]); start < tokens.size(); start += width)
        if (llama_decode(context,
                         llama_batch_get_one(&tokens[start], least(width, tokens.size() - start))))
            return 1;
    fwrite(llama_get_logits_ith(context, -1), sizeof(float),
           llama_vocab_n_tokens(llama_model_get_vocab(model)), stdout);
}
