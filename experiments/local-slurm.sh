#!/usr/bin/env bash
# Run a command beside a one-node Slurm on this machine, and stop Slurm afterwards:
#   experiments/local-slurm.sh l2d sweep grid.yaml --slurm
# Needs root, and Debian's slurm-wlm and munge. All its state lives in a temporary folder.
set -euo pipefail
state=$(mktemp -d)
chmod 755 "$state"
export SLURM_CONF=$state/slurm.conf
trap 'scancel --user root || true; kill $(jobs -p) 2>/dev/null; wait; rm -rf "$state"' EXIT

cat > "$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$state/munge.socket
SlurmUser=root
StateSaveLocation=$state/state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(env -u OMP_NUM_THREADS nproc)
PartitionName=all Nodes=localhost Default=YES State=UP
CONF

mungekey --create --keyfile "$state/munge.key"
munged --foreground --key-file "$state/munge.key" --socket "$state/munge.socket" \
    --pid-file "$state/munge.pid" --seed-file "$state/munge.seed" 2> "$state/munge.log" &
until [ -S "$state/munge.socket" ] || [ -z "$(jobs -r)" ]; do sleep 0.1; done

# The daemons listen on the address of the host's name, so give them a name that is loopback.
as_localhost() { exec unshare --uts sh -c 'hostname localhost && exec "$@"' - "$@"; }
as_localhost slurmctld -D 2> "$state/slurmctld.log" &
as_localhost slurmd -D -N localhost 2> "$state/slurmd.log" &

for _ in $(seq 60); do
    if [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; then
        "$@"
        exit
    fi
    sleep 0.5
done
tail "$state"/*.log >&2
echo "Slurm did not start." >&2
exit 1
