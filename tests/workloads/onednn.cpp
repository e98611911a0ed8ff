// Runs two kinds of oneDNN kernel in turns, and makes each anew, so that they share addresses.
//
//   onednn TURN-MILLISECONDS MILLISECONDS
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dnnl.hpp>
#include <unistd.h>

#include "burn.h"

using namespace dnnl;

#if DNNL_VERSION_MAJOR >= 3
#define PLAN(kind, ...) kind::primitive_desc(cpu, __VA_ARGS__)
#define IN_PLACE(layout) layout, layout
#else
#define PLAN(kind, ...) kind::primitive_desc(kind::desc(__VA_ARGS__), cpu)
#define IN_PLACE(layout) layout
#endif

static memory zeros(const memory::desc &layout, const engine &cpu)
{
    memory block(layout, cpu);
    memset(block.get_data_handle(), 0, layout.get_size());
    return block;
}

static memory::desc shape(const memory::dims &size, memory::format_tag tag)
{
    return {size, memory::data_type::f32, tag};
}

FRAME void convolve(const engine &cpu, stream &queue, double milliseconds)
{
    auto any = memory::format_tag::any;
    auto plan =
        PLAN(convolution_forward, prop_kind::forward_inference, algorithm::convolution_direct,
             shape({1, 32, 28, 28}, any), shape({32, 32, 3, 3}, any), shape({1, 32, 28, 28}, any),
             {1, 1}, {1, 1}, {1, 1});
    convolution_forward operation(plan);
    std::unordered_map<int, memory> arguments = {
        {DNNL_ARG_SRC, zeros(plan.src_desc(), cpu)},
        {DNNL_ARG_WEIGHTS, zeros(plan.weights_desc(), cpu)},
        {DNNL_ARG_DST, zeros(plan.dst_desc(), cpu)}};
    FOR_MILLISECONDS(milliseconds) operation.execute(queue, arguments);
}

FRAME void activate(const engine &cpu, stream &queue, double milliseconds)
{
    memory::desc layout = shape({1, 32, 28, 28}, memory::format_tag::nchw);
    eltwise_forward operation(PLAN(eltwise_forward, prop_kind::forward_inference,
                                   algorithm::eltwise_tanh, IN_PLACE(layout)));
    memory data = zeros(layout, cpu);
    std::unordered_map<int, memory> arguments = {{DNNL_ARG_SRC, data}, {DNNL_ARG_DST, data}};
    FOR_MILLISECONDS(milliseconds) operation.execute(queue, arguments);
}

int main(int, char **arguments)
{
    printf("%d\n", getpid());
    set_primitive_cache_capacity(0);
    engine cpu(engine::kind::cpu, 0);
    stream queue(cpu);
    double turn = strtod(arguments[1], nullptr);
    FOR_MILLISECONDS(strtod(arguments[2], nullptr))
    {
        convolve(cpu, queue, turn);
        activate(cpu, queue, turn);
    }
}
