#!/bin/bash
# Runs a program under a launcher, on this host or on two that are network namespaces.
# Usage: launch.sh mpich|openmpi RANKS [--two-hosts] [--survivors N] PROGRAM ARGUMENT...
# With --survivors a rank may die, and it is enough that N print "ok rank".
set -euo pipefail

flavour=$1 ranks=$2 two_hosts=false survivors=
shift 2
[[ $1 == --two-hosts ]] && two_hosts=true && shift
[[ $1 == --survivors ]] && survivors=$2 && shift 2

skip() {
    echo "skipped: $1"
    exit 77
}

launcher=("$(command -v "mpiexec.$flavour")") || skip "there is no mpiexec.$flavour"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export ASAN_OPTIONS=detect_leaks=0 # MPI's own
if [[ $flavour == openmpi ]]; then
    launcher+=(--oversubscribe --bind-to none --mca pml ob1 --mca osc pt2pt)
    [[ $survivors ]] && launcher+=(--enable-recovery)
elif [[ $survivors ]]; then
    launcher+=(-disable-auto-cleanup)
    trap '' USR1 # its word to the survivors
fi

if $two_hosts; then
    hosts=("unmoat-$$-1" "unmoat-$$-2")
    folder=$(mktemp -d)
    trap 'for host in "${hosts[@]}"; do ip netns delete "$host" 2>/dev/null || true; done; rm -r "$folder"' EXIT
    { ip netns add "${hosts[0]}" && ip netns add "${hosts[1]}" &&
        ip -n "${hosts[0]}" link add wire type veth peer name wire netns "${hosts[1]}" &&
        unshare --uts true; } || skip "namespaces cannot be made here"
    for number in 1 2; do
        ip -n "unmoat-$$-$number" address add "10.77.0.$number/24" dev wire
        ip -n "unmoat-$$-$number" link set wire up
        ip -n "unmoat-$$-$number" link set lo up
    done
    # The link takes up to a second to come up, and an MPI passes over one that is down.
    for number in 1 2; do
        for _ in {1..100}; do
            [[ $(ip -n "unmoat-$$-$number" link show wire) == *"state UP"* ]] && break
            sleep 0.05
        done
    done
    # In the place of ssh. A host's name is its address, so it needs no resolver.
    cat >"$folder/enter" <<END
#!/bin/bash
host=\$1
shift
exec ip netns exec "unmoat-$$-\${host##*.}" unshare --uts bash -c "echo \$host >/proc/sys/kernel/hostname; \$*"
END
    chmod +x "$folder/enter"
    places=10.77.0.1:$((ranks / 2)),10.77.0.2:$((ranks - ranks / 2))
    export UNMOAT_TOKEN=$RANDOM$RANDOM$RANDOM UCX_TLS=tcp,self UCX_NET_DEVICES=wire
    if [[ $flavour == openmpi ]]; then
        launcher+=(--host "$places" --mca plm_rsh_agent "$folder/enter" --mca btl "tcp,self")
    else
        launcher+=(-hosts "$places" -launcher rsh -launcher-exec "$folder/enter")
    fi
    launcher=("$folder/enter" 10.77.0.1 "${launcher[@]}")
elif [[ $flavour == openmpi ]]; then
    launcher+=(--mca btl "vader,self" --mca oob_tcp_if_include lo)
else
    export UCX_TLS=sm,self
fi

status=0
output=$(timeout --kill-after=5 300 "${launcher[@]}" -n "$ranks" "$@" 2>&1 </dev/null) || status=$?
echo "$output"
[[ $output != *FAIL* ]] || exit 1
if $two_hosts; then
    [[ $output == *"by mpi"* ]] || exit 1
fi
[[ $survivors ]] || exit $status
((status != 124 && status != 137 && $(grep -c "^ok rank" <<<"$output") == survivors))
