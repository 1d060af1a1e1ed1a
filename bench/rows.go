//go:build linux

package main

// groups lists the rows. The sides of one group are interleaved with each other.
func (b *bench) groups() [][]row {
	empty, vitest := b.bundled("empty", ""), b.bundled("vitest", "dayjs")
	small, large := b.generated(200), b.generated(2000)

	// An empty project has nothing to keep, so either answer about the cache is right.
	bareEmpty, checkEmpty := empty.warmBaseline(), empty.warmCheck(nil)
	bare200, check200 := vitest.warmBaseline(), vitest.warmCheck(new(true))
	bare2000, first2000 := large.warmBaseline(), large.firstCheck("cordon")
	floor := b.bwrapTrue()
	little, much := b.printing(20), b.printing(200)
	idle := b.idle()

	return append(b.languageRows(), [][]row{{
		{name: "empty", title: "Check of the empty project", subject: checkEmpty, against: bareEmpty, target: target{atMost, 1.5}},
		{name: "empty-srt", title: "Check of the empty project", subject: checkEmpty, against: empty.inSRT(), target: target{below, 1}},
		{name: "empty-podman", title: "Check of the empty project", subject: checkEmpty, against: empty.inPodman()},
		{name: "empty-bwrap", title: "Check of the empty project", subject: checkEmpty, against: empty.inBwrap()},
	}, {
		{name: "warm-200", title: "Lockfile seen before, 200 packages", subject: check200, against: bare200, target: target{atMost, 0.8}},
		{name: "changed-200", title: "One dependency changed, 200 packages", subject: vitest.changedCheck(), against: bare200, target: target{atMost, 1.2}},
		{name: "warm-200-srt", title: "Lockfile seen before, 200 packages", subject: check200, against: vitest.inSRT()},
		{name: "warm-200-podman", title: "Lockfile seen before, 200 packages", subject: check200, against: vitest.inPodman()},
		{name: "warm-200-bwrap", title: "Lockfile seen before, 200 packages", subject: check200, against: vitest.inBwrap()},
	}, {
		{name: "warm-2000", title: "Lockfile seen before, 2,000 packages", subject: large.warmCheck(new(true)), against: bare2000, target: target{atMost, 0.5}},
		{name: "changed-2000", title: "One dependency changed, 2,000 packages", subject: large.changedCheck(), against: bare2000, target: target{atMost, 1.2}},
	}, {
		vitest.compareRow(),
	}, b.decoyRows(vitest, empty), b.fleetRows(), {
		b.triageRow(vitest),
	}, {
		{name: "first-200", title: "First check, 200 packages", subject: vitest.firstCheck("cordon"), against: vitest.firstBaseline(), target: target{atMost, 1.3}},
	}, {
		{name: "first-2000", title: "First check, 2,000 packages", subject: first2000, against: large.firstBaseline(), target: target{atMost, 1.3}},
		{name: "scale-packages", title: "Ten times the packages, first check", subject: first2000, against: small.firstCheck("200 packages"), target: target{atMost, 11}, unlike: true},
	}, {
		{name: "scale-files", title: "Ten times the committed files", subject: b.committing(20000), against: b.committing(2000), target: target{atMost, 11}},
	}, {
		{name: "scale-output", title: "Ten times the output", subject: much, against: little, target: target{atMost, 11}},
		{name: "scale-output-memory", title: "Ten times the output, cordon's peak memory", subject: much, against: little, quantity: peakMemory, target: target{atMost, 1.2}},
	}, {
		{name: "create-spare", title: "Create and run `true`, with a spare", subject: b.create(1), against: floor, target: target{atMost, 3}},
		{name: "create-no-spare", title: "Create and run `true`, with no spare", subject: b.create(0), against: b.podmanTrue(), target: target{below, 1}},
		{name: "exec-cmd", title: "Exec of `true` as `cmd`", subject: b.execTrue(true), against: floor, target: target{atMost, 2}},
		{name: "exec-args", title: "Exec of `true` as `args`", subject: b.execTrue(false), against: floor, target: target{atMost, 2}},
	}, b.savingRows("", "a Node server with an index", 200_000), b.savingRows("-bare", "a bare Node server", 0), b.microVMRows(), {
		{name: "gateway-down", title: "Download", subject: b.transfer(download, true), against: b.transfer(download, false), quantity: throughput, target: target{atLeast, 0.15}},
		{name: "gateway-up", title: "Upload", subject: b.transfer(upload, true), against: b.transfer(upload, false), quantity: throughput, target: target{atLeast, 0.15}},
	}, {
		{name: "idle-one", title: "Memory of one idle sandbox", subject: idle, quantity: aloneSize, target: target{atMost, 40}},
		{name: "idle-ten", title: "Memory of each of ten idle sandboxes", subject: idle, quantity: tenthSize, target: target{atMost, 40}},
		{name: "idle-service", title: "The service's growth for each of ten", subject: idle, quantity: growth},
	}}...)
}
