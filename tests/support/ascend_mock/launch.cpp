// Runs a generated operator "Op" on the mock, for each line "rows columns bytes" of its input.
// Prints 1 if every output equals the first input, 0 if not, and -1 if the tiling function refuses.
// The test's launch_settings.h defines KernelTilingData, UB_BYTES, TENSORS, OUTPUTS and ARGUMENTS.
#include <iostream>

#include "launch_settings.h"
#include "op_host.cpp"
#include "op_kernel.cpp"

int main()
{
    mock::ubBytes = UB_BYTES;
    int64_t rows, columns;
    size_t bytes;
    uint32_t noise = 1;
    while (std::cin >> rows >> columns >> bytes) {
        gert::TilingContext context{{{rows, columns}}, {}};
        if (optiling::OpTiling(&context) != ge::GRAPH_SUCCESS) {
            std::cout << "-1\n";
            continue;
        }
        mock::Require(context.raw.size == sizeof(KernelTilingData), "TilingData of the wrong size");
        std::vector<std::vector<uint8_t>> tensors(TENSORS, std::vector<uint8_t>(bytes));
        for (auto& tensor : tensors) {
            for (auto& byte : tensor) {
                byte = (noise = noise * 1664525 + 1013904223) >> 24;
            }
            mock::globalSizes[tensor.data()] = bytes;
        }
        for (mock::core = 0; mock::core < context.blockDim; ++mock::core) {
            op(ARGUMENTS, nullptr, reinterpret_cast<uint8_t*>(context.raw.words));
        }
        bool same = true;
        for (size_t output = TENSORS - OUTPUTS; output < TENSORS; ++output) {
            same = same && tensors[output] == tensors[0];
        }
        std::cout << same << "\n";
    }
}
