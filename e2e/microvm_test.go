package e2e

import (
	"strings"
	"testing"

	"cordon/internal/report"
	"cordon/internal/testbed"
)

func TestSandboxesOnTheMicroVM(t *testing.T) {
	w := world(t)
	c := newConsole(w)
	c.sh(`cordon volume create v; cordon run --engine microvm --cpus 1 --memory 256M -v v:/data -- sh -c 'echo stored >/data/f'
		cordon run -d --name box --engine microvm --cpus 1 --memory 256M -v v:/data:ro base -- \
		sh -c 'word=kept; mkfifo /tmp/ask; echo file >f; while :; do echo $word >/tmp/ask; done'
		cordon exec box -- sh -c 'until [ -s f ]; do sleep 1; done'; cordon ls --json`).Want(0, "a weaker boundary", `"engine": "microvm"`, `"acceleration": "tcg"`)
	c.sh("cordon exec --user root box -- sh -c ': >>/proc/sysrq-trigger'").Want(2, "Read-only file system")
	c.sh("cordon run --name box --engine gvisor -- true").Want(125, "on microvm and not on gvisor")

	const ask = " -- sh -c 'grep -c QEMU /proc/cpuinfo; head -n 1 /tmp/ask; cat f /data/f';"
	c.prints("cordon fork -n twin box >/dev/null; cordon snapshot create warm --from box; cordon pause box; cordon exec twin"+ask, "1\nkept\nfile\nstored\n")
	c.prints("cordon shutdown; cordon resume box; cordon exec box"+ask, "1\nkept\nfile\nstored\n")
	c.sh("cordon run --engine gvisor --from-snapshot warm -v v:/data:ro -- sh -c 'cat f /data/f; grep -c QEMU /proc/cpuinfo || true'").
		Want(0, "file stored 0", "keeps its files but not its processes")

	// Of the same size, so that it needs no boot.
	r := w.Check(report.Passed, bare(w), "--engine", "microvm", "--cpus", "1", "--memory", "256M", "--test", `grep -q QEMU /proc/cpuinfo && printf 'TAP version 13\nok 1 - a\n1..1\n# tests 1\n# pass 1\n'`)
	equal(t, "the check", []any{r.Engine.Name, r.Engine.Acceleration, r.Tests.Passed, r.DecoyWatch.State}, []any{"microvm", "tcg", 1, report.WatchPartial})
	testbed.Contains(t, strings.Join(r.Warnings, " "), "a weaker boundary")
}

func TestTheMicroVMNeverGivesWayToGVisor(t *testing.T) {
	w := world(t)
	r := w.Check(report.Inconclusive, "http://127.0.0.1:1/never-fetched", "--engine", "microvm", "--kernel", "/no/kernel")
	testbed.Contains(t, r.Reason, "there is no kernel at /no/kernel")
	equal(t, "the engine and the fetch", []string{r.Engine.Name, r.Engine.Acceleration, string(r.Stages[0].Status)}, []string{"microvm", "tcg", "skipped"})
	w.Output(w.Command(w.Cordon, "doctor", "--engine", "microvm", "--qemu", "/no/qemu")).Want(1, "there is no QEMU at /no/qemu", "cannot run a check")
	w.Run(bare(w), "--accel", "xen").Want(2, "none of auto, kvm and tcg")

	c := newConsole(w)
	c.sh("export CORDON_KERNEL=/no/kernel; cordon run -- echo control; CORDON_ENGINE=microvm cordon run -- true").Want(125, "control", "there is no kernel")
	c.sh("cordon shutdown; export CORDON_KERNEL=/no/kernel; CORDON_ENGINE=microvm cordon run --engine gvisor -- true").Want(125, `no engine "gvisor"; use microvm`)
}
