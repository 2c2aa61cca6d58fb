#!/bin/sh
# A tour of rollscope on the samples in this folder. `make demo` runs it from the project's root.
set -eu
export ROLLSCOPE_STORE="${DEMO_STORE:-data/demo-store}"

show() {
    printf '\n$ rollscope'
    for argument; do
        case $argument in
            *' '*) printf ' "%s"' "$argument" ;;
            *) printf ' %s' "$argument" ;;
        esac
    done
    printf '\n'
    rollscope "$@"
}

show diagnose data/agents

show sweep data/sweep
# A chart in a terminal. Into a pipe it is a table, which is kept short.
if [ -t 1 ]; then
    show curve reward data/sweep --by learning_rate
else
    show curve reward data/sweep --by learning_rate --points 4
fi

show ingest data/gymnasium
show evaluate --run gymnasium --by env,policy
show histogram reward --where "env = 'CartPole-v1'" --by policy --lower 0 --upper 200 --buckets 5
show histogram length --where "env = 'MountainCar-v0'"

show compare policy=scripted policy=noisy --by env

show ingest data/grpo
show groups --run grpo --where "split = 'train'" --window 10
show time --run grpo --by role --where "basis = 'trace'"
show waste --run grpo

show ingest data/agents
show tools --run agents --window 4
show search TypeError --run agents --limit 3

show generate all
show evaluate --where "run LIKE '%-reward' OR run LIKE '%-horizon'" --by run --success-threshold 1
show generate random
show evaluate --run random --by role,micro_batch_type --success-threshold 0

show report --run gymnasium --run grpo -o "${OUT:-out}/report.html"

printf '\nTo query it yourself: make shell STORE=%s\n' "$ROLLSCOPE_STORE"
