/* Usage: relacy MODEL SCENARIO FAULT, where FAULT may be empty. It is one program because Relacy is slow to compile. */
#include "cells.hpp"
#include "hazard.hpp"
#include "requests.hpp"

#include <cstdio>

namespace
{

enum { RUNS = 300000 };

template <typename Kind> Model *make()
{
    return new Kind;
}

const struct {
    const char *name;
    Model *(*make)();
} models[] = {
    {"cells", make<CellsModel>},       {"hazard", make<HazardModel>},   {"lock", make<LockModel>},
    {"requests", make<RequestsModel>}, {"tickets", make<TicketsModel>},
};

Model *(*make_model)();

struct Suite : rl::test_suite<Suite, THREADS> {
    Model *model = nullptr;

    void before()
    {
        fences_are_asymmetric = rl::rand(4) != 0;
        model = make_model();
    }

    void thread(unsigned self)
    {
        model->thread(static_cast<int>(self));
    }

    void after()
    {
        model->check();
        delete model;
    }
};

} // namespace

int main(int count, char **arguments)
{
    for (const auto &model : models)
        if (count == 4 && std::strcmp(model.name, arguments[1]) == 0)
            make_model = model.make;
    if (!make_model) {
        std::fputs("usage: relacy MODEL SCENARIO FAULT\n", stderr);
        return 2;
    }
    scenario_name = arguments[2];
    fault_name = arguments[3];

    rl::test_params params;
    params.iteration_count = RUNS;
    if (rl::simulate<Suite>(params)) {
        std::puts("no error");
        return 0;
    }
    std::printf("error: %s\n", rl::test_result_str(params.test_result));
    return 1;
}
