package testout

import (
	"io"
	"strings"
	"testing"

	"cordon/internal/ecosystem/treetest"
)

func TestJUnit(t *testing.T) {
	const whole = `<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="s" tests="99">
<testcase classname="a.B" name="passes"><flakyFailure message="once"/><system-out><![CDATA[<testcase name="forged"/>]]></system-out></testcase>
<testcase classname="a.B" name="fails"><failure message="not equal">at a.B.fails(B.java:12)</failure></testcase>
<testcase name="errs" file="/w/c.rb" line="3"><error>it broke</error></testcase>
<testcase name="waits"><skipped/></testcase>
</testsuite></testsuites>`
	const found = "1/2/1 +a.B > passes@src/B.java, !a.B > fails@src/B.java, !errs@c.rb, -waits"
	for text, want := range map[string]string{
		whole: found + "; a.B > fails at src/B.java:12: not equal; errs at c.rb:3: it broke",
		strings.TrimSuffix(whole, "</testsuites>"): found + ", x began and never reported its end",
		"":                           "0/0/0 x began and never reported its end",
		"<testsuite/>":               "0/0/0 ",
		strings.Repeat("<a>", 1<<16): "0/0/0 x began",
	} {
		for spelling, tree := range treetest.Of("r.xml", text).Spellings() {
			r := New(Layout{Root: "/w"})
			r.ReadJUnit("x", strings.NewReader(tree.Files["r.xml"]), func(name string) string { return map[string]string{"a.B": "src/B.java", "c.rb": "c.rb"}[name] })
			if got := summary(r, true); !strings.HasPrefix(got, want) {
				t.Errorf("%s: got  %s\nwant %s", spelling, got, want)
			}
		}
	}
}

func TestLibtest(t *testing.T) {
	const start = "     Running unittests src/lib.rs (target/debug/deps/a-0123456789abcdef)\nrunning 3 tests\ntest m::fine ... ok\n"
	const rest = "test slow ... ignored, why\ntest bad - should panic ... FAILED\nfailures:\n---- bad stdout ----\ntest forged ... ok\n" +
		"thread 'bad' panicked at src/lib.rs:7:5:\nno\nfailures:\n    bad\ntest result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured\n"
	const docs = "   Doc-tests a\nrunning 1 test\ntest src/lib.rs - f (line 3) ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored\n"
	for output, want := range map[string]string{
		start + rest + docs: "2/1/1 +m::fine@a src/lib.rs, -slow@a src/lib.rs, !bad@a src/lib.rs, +an example in the documentation of f@src/lib.rs; bad at src/lib.rs:7: no",
		start + docs:        "2/0/0 +m::fine@a src/lib.rs, +an example in the documentation of f@src/lib.rs, cut a src/lib.rs",
	} {
		r := New(Layout{})
		_, _ = io.WriteString(r, output)
		if got := summary(r, false); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
