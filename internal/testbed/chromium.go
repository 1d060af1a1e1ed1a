package testbed

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// Chromium is one tab of a headless browser, driven over the DevTools protocol.
type Chromium struct {
	t       *testing.T
	send    *os.File
	receive *bufio.Reader
	session string
	calls   int
	// Complaints has the uncaught exceptions, and what the page's policy refused, up to the last call.
	Complaints []string
}

// NewChromium starts the chromium on PATH. It needs Isolate, since the browser calls its maker.
func NewChromium(t *testing.T) *Chromium {
	t.Helper()
	skipIfShort(t, "a browser")
	theirIn, send, err1 := os.Pipe()
	receive, theirOut, err2 := os.Pipe()
	Must(t, errors.Join(err1, err2))
	home, err := os.MkdirTemp("", "chromium-") // Isolate removes it, once the browser's children are surely gone.
	Must(t, err)
	cmd := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--hide-scrollbars", "--remote-debugging-pipe", "--user-data-dir="+home)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{theirIn, theirOut}, &syscall.SysProcAttr{Setpgid: true}
	Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = errors.Join(cmd.Wait(), send.Close(), receive.Close())
	})
	Must(t, errors.Join(theirIn.Close(), theirOut.Close(), receive.SetReadDeadline(time.Now().Add(5*time.Minute))))
	c := &Chromium{t: t, send: send, receive: bufio.NewReader(receive)}
	var tab struct{ TargetID, SessionID string }
	c.call("Target.createTarget", Object{"url": "about:blank"}, &tab)
	c.call("Target.attachToTarget", Object{"targetId": tab.TargetID, "flatten": true}, &tab)
	c.session = tab.SessionID
	c.call("Runtime.enable", Object{}, new(any))
	c.call("Log.enable", Object{}, new(any))
	return c
}

func (c *Chromium) call(method string, params Object, result any) {
	c.t.Helper()
	c.calls++
	_, err := c.send.WriteString(Object{"id": c.calls, "sessionId": c.session, "method": method, "params": params}.String() + "\x00")
	Must(c.t, err)
	for {
		message, err := c.receive.ReadBytes(0)
		Must(c.t, err)
		var answer struct {
			ID            int
			Method        string
			Params        struct{ Entry struct{ Source string } }
			Result, Error json.RawMessage
		}
		Must(c.t, json.Unmarshal(message[:len(message)-1], &answer))
		if answer.Method == "Runtime.exceptionThrown" || answer.Params.Entry.Source == "security" {
			c.Complaints = append(c.Complaints, string(message))
		}
		if answer.Error != nil {
			c.t.Fatalf("%s: %s", method, answer.Error)
		} else if answer.ID == c.calls {
			Must(c.t, json.Unmarshal(answer.Result, result))
			return
		}
	}
}

// Open loads a page.
func (c *Chromium) Open(url string) {
	c.t.Helper()
	c.call("Page.navigate", Object{"url": url}, new(any))
	c.Eval(`new Promise(done => document.readyState == 'complete' ? done() : addEventListener('load', () => done()))`)
}

// Screen sets the window's size, and the colour scheme: "light" or "dark".
func (c *Chromium) Screen(width, height int, scheme string) {
	c.t.Helper()
	c.call("Emulation.setDeviceMetricsOverride", Object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, new(any))
	c.call("Emulation.setEmulatedMedia", Object{"features": []Object{{"name": "prefers-color-scheme", "value": scheme}}}, new(any))
}

// Eval returns the value of an expression in the page, whatever the page's policy.
func (c *Chromium) Eval(expression string) any {
	c.t.Helper()
	var answer struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	c.call("Runtime.evaluate", Object{"expression": expression, "returnByValue": true, "awaitPromise": true}, &answer)
	if answer.ExceptionDetails != nil {
		c.t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

// Await returns once an expression is true in the page. One that throws is not true yet.
func (c *Chromium) Await(expression string) {
	c.t.Helper()
	for began := time.Now(); c.Eval(`try { !!(`+expression+`) } catch { false }`) != true; time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			c.t.Fatalf("never came true: %s\n%.3000s\n%s", expression, c.Eval(`document.body.innerText`), c.Complaints)
		}
	}
}

// Type puts text where the keyboard's focus is.
func (c *Chromium) Type(text string) {
	c.t.Helper()
	c.call("Input.insertText", Object{"text": text}, new(any))
}

// Press presses "Tab" or "Enter".
func (c *Chromium) Press(key string) {
	c.t.Helper()
	text := map[string]string{"Tab": "\t", "Enter": "\r"}[key]
	for _, kind := range []string{"keyDown", "keyUp"} {
		c.call("Input.dispatchKeyEvent", Object{"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": text[0]}, new(any))
	}
}

// SaveTo has the browser put its downloads in a folder.
func (c *Chromium) SaveTo(dir string) {
	c.t.Helper()
	c.call("Page.setDownloadBehavior", Object{"behavior": "allow", "downloadPath": dir}, new(any))
}

// Heap returns the bytes that the page's scripts hold on to, large strings included.
func (c *Chromium) Heap() int {
	c.t.Helper()
	var answer struct{ UsedSize, BackingStorageSize float64 }
	c.call("HeapProfiler.collectGarbage", Object{}, new(any))
	c.call("Runtime.getHeapUsage", Object{}, &answer)
	return int(answer.UsedSize + answer.BackingStorageSize)
}

// Screenshot returns the window as a PNG.
func (c *Chromium) Screenshot() []byte {
	c.t.Helper()
	var answer struct{ Data []byte }
	c.call("Page.captureScreenshot", Object{}, &answer)
	return answer.Data
}
