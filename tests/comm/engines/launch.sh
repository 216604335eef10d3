#!/bin/bash
# Runs a program under a launcher, on this host or on two that are network namespaces.
# Usage: launch.sh mpich|openmpi RANKS [--two-hosts [--survivors N]] PROGRAM ARGUMENT...
# With --survivors a rank may die, and it is enough that N print "ok rank".
set -euo pipefail

arguments=("$@")
flavour=$1 ranks=$2 two_hosts=false survivors=
shift 2
[[ $1 == --two-hosts ]] && two_hosts=true && shift
[[ $1 == --survivors ]] && survivors=$2 && shift 2

skip() {
    echo "skipped: $1"
    exit 77
}

# The hosts live in namespaces of their own, so no link, name or process outlasts the test.
if $two_hosts && (($$ != 1)); then
    apart=(unshare --net --uts --pid --mount-proc --kill-child)
    "${apart[@]}" true || skip "namespaces cannot be made here"
    exec "${apart[@]}" bash "$0" "${arguments[@]}"
fi

launcher=("$(command -v "mpiexec.$flavour")") || skip "there is no mpiexec.$flavour"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export ASAN_OPTIONS=detect_leaks=0 # MPI's own
# ASan survives neither UCX's patching of mmap, nor the drivers that hwloc would load.
export UCX_MEM_EVENTS=no HWLOC_COMPONENTS=-opencl
if [[ $flavour == openmpi ]]; then
    launcher+=(--oversubscribe --bind-to none --mca pml ob1 --mca osc pt2pt)
    # Quiet, since the launcher may crash as it passes on a survivor's notice of the lost rank.
    [[ $survivors ]] && launcher+=(--enable-recovery --mca orte_execute_quiet 1)
elif [[ $survivors ]]; then
    launcher+=(-disable-auto-cleanup)
    trap '' USR1 # its word to the survivors
fi

if $two_hosts; then
    mount -t tmpfs none /run
    ip netns add host1
    ip netns add host2
    ip -n host1 link add wire type veth peer name wire netns host2 || skip "there are no veth links"
    echo "127.0.0.1 localhost" >/run/hosts
    for number in 1 2; do
        echo "10.77.0.$number host$number" >>/run/hosts
        ip -n "host$number" address add "10.77.0.$number/24" dev wire
        ip -n "host$number" link set wire up
        ip -n "host$number" link set lo up
    done
    mount --bind /run/hosts /etc/hosts
    # The link takes up to a second to come up, and an MPI passes over one that is down.
    for host in host1 host2; do
        for _ in {1..100}; do
            [[ $(ip -n $host link show wire) == *"state UP"* ]] && break
            sleep 0.05
        done
    done
    # In the place of ssh.
    cat >/run/enter <<'END'
#!/bin/bash
host=$1
shift
exec ip netns exec "$host" unshare --uts bash -c "hostname $host; $*"
END
    chmod +x /run/enter
    # Of three ranks the last is alone, since MPICH's launcher kills a dead rank's whole host.
    places=host1:$((ranks - ranks / 2)),host2:$((ranks / 2))
    export UNMOAT_TOKEN=$RANDOM$RANDOM$RANDOM UCX_TLS=tcp,self UCX_NET_DEVICES=wire
    if [[ $flavour == openmpi ]]; then
        launcher+=(--host "$places" --mca plm_rsh_agent /run/enter --mca btl "tcp,self")
    else
        launcher+=(-hosts "$places" -launcher rsh -launcher-exec /run/enter)
    fi
    launcher=(/run/enter host1 "${launcher[@]}")
elif [[ $flavour == openmpi ]]; then
    launcher+=(--mca btl "vader,self" --mca oob_tcp_if_include lo)
else
    export UCX_TLS=sm,self
fi

run() { timeout --kill-after=5 300 "${launcher[@]}" -n "$ranks" "$@" 2>&1 </dev/null; }

# A launcher that has lost a rank may never end. It goes with the namespaces, as the survivors do.
if [[ $survivors ]]; then
    reports=$(grep -m "$survivors" -E "^(ok|FAIL) rank" < <(run "$@" | tee /run/log)) || true
    cat /run/log
    (($(grep -c "^ok rank.*by mpi, machines: 2" <<<"$reports") == survivors))
    exit
fi

status=0
output=$(run "$@") || status=$?
echo "$output"
[[ $output != *FAIL* ]] || exit 1
if $two_hosts; then
    [[ $output == *"by mpi"* ]] || exit 1
fi
exit $status
