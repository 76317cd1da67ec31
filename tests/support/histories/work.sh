# Every command of a real history: sh work.sh COMMAND. The driver sets the conditions in ../../outside/conditions,
# and learns from the journal, and not from attest, what ran on which files and how it ended.
command=$1 outside=../../outside
. $outside/conditions
files=$(grep '' ../*/code ../*/tests | tr '\n' ' ')

case $mishap in edited*)
    tests=$(cat tests)
    echo "$tests+" > tests
esac

result=passed
[ -z "$flaky" ] || result=failed
case $command in suite | variant)
    grep -qx broken code tests && result=failed
esac
case $mishap in killed | cancelled) result=lost; esac
echo "$command $result $files" >> $outside/journal

case $mishap in
    edited-and-undone) echo "$tests" > tests ;;
    killed) kill -KILL "$attest_pid"; exit 1 ;;
    cancelled) kill -TERM "$attest_pid"; exec sleep 5 ;;
    disk-fills) prlimit --pid "$attest_pid" --fsize=4096 ;;
    little-room) seq 300000 ;;
esac

[ $result = passed ] || exit 1
[ "$command" != build ] || { mkdir -p dist && cp code dist/app; }
