// Stands in for AMD's decoder, which no package has: it reports as many wave events as it is given bytes.
#include <stdint.h>

int rocprof_trace_decoder_parse_data(uint64_t (*tokens)(uint8_t **, uint64_t *, void *),
                                     int (*records)(int, void *, uint64_t, void *), void *isa, void *data) {
    uint8_t *start;
    uint64_t bytes;
    while (tokens(&start, &bytes, data)) records(1, start, bytes, data);
    return 0;
}
