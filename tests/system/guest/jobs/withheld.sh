# shellcheck shell=bash
# build: service.c
# Each setting stays until the guest is off, so this job's name sorts last.
service >/dev/null &
service=$!
echo 3 >/proc/sys/kernel/yama/ptrace_scope
busybox mount -t securityfs none /sys/kernel/security
echo confidentiality >/sys/kernel/security/lockdown
TMPDIR=/run stackout doctor --format json >doctor.json || true
stackout record -p "$service" -d 1 -F 99 -o fallback.stackout
kill "$service"
