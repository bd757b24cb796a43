package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/caulk-project/caulk/internal/fleet/fleettest"
)

// browser is a script's Chromium. It can look up no name, and so stays on loopback.
type browser struct {
	tab func() context.Context

	mu         sync.Mutex
	complaints []string
}

func browserOf(ts *testscript.TestScript) *browser {
	if s := serverOf(ts); s.browser == nil {
		s.browser = startBrowser(ts)
	}
	return serverOf(ts).browser
}

func startBrowser(ts *testscript.TestScript) *browser {
	program, err := exec.LookPath("chromium")
	ts.Check(err)
	ctx, endProcess := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1360, 900), chromedp.DisableGPU,
		chromedp.StartTimeout(2*time.Minute), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true))...)
	ctx, endTab := chromedp.NewContext(ctx)
	ts.Defer(func() { endTab(); endProcess() })
	b := &browser{tab: func() context.Context { return ctx }}
	ts.Check(chromedp.Listen(ctx, func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			b.complaints = append(b.complaints, e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			if e.Entry.Level == log.EntryLevelError && e.Entry.Source != log.EntrySourceNetwork {
				b.complaints = append(b.complaints, e.Entry.Text)
			}
		}
	}))
	return b
}

func act[T any](ts *testscript.TestScript, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(browserOf(ts).tab(), 2*time.Minute)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func mustAct[T any](ts *testscript.TestScript, action chromedp.Action[T]) T {
	result, err := act(ts, action)
	ts.Check(err)
	return result
}

// Browse URL opens a page.
func (commands) Browse(ts *testscript.TestScript, _ bool, args []string) {
	mustAct(ts, chromedp.Navigate(args[0]))
}

// Click TEXT has the mouse click the first link, button or summary in view that holds TEXT, in the page's main part if that has one.
func (commands) Click(ts *testscript.TestScript, _ bool, args []string) {
	wanted, _ := json.Marshal(args[0])
	var at [2]float64
	ts.Check(patiently(func() (err error) {
		at, err = act(ts, chromedp.Evaluate[[2]float64](fmt.Sprintf(`{
			const all = ["main", "body"].flatMap(part => [...document.querySelectorAll(part + " :is(a, button, summary)")]);
			const found = document.readyState == "complete" && all.find(e => e.checkVisibility() && (e.ariaLabel || e.innerText).includes(%s));
			if (!found) throw new Error("there is nothing like that to click in: " + document.body.innerText);
			found.scrollIntoView({block: "center"});
			const box = found.getClientRects()[0];
			[box.x + box.width / 2, box.y + box.height / 2]}`, wanted), chromedp.EvalIgnoreExceptions))
		return err
	}))
	mustAct(ts, chromedp.MouseClickXY(at[0], at[1]))
}

// Press KEYS... types. Enter, Tab and Backspace are those keys. A page cannot keep a typed character back, as it can a person's.
func (commands) Press(ts *testscript.TestScript, _ bool, args []string) {
	mustAct(ts, chromedp.KeyEvent(strings.NewReplacer("Enter", kb.Enter, "Tab", kb.Tab, "Backspace", kb.Backspace).Replace(strings.Join(args, ""))))
}

// See PATTERN waits until the page's text matches. With !, it must not match now.
func (commands) See(ts *testscript.TestScript, negated bool, args []string) {
	pattern, err := regexp.Compile("(?s)" + args[0])
	ts.Check(err)
	look := func() error {
		if shown, err := act(ts, chromedp.Evaluate[string](`document.readyState == "complete" ? document.body.innerText : ""`)); err != nil || shown == "" || pattern.MatchString(shown) == negated {
			return errors.Join(err, fmt.Errorf("the page shows:\n%s", shown))
		}
		return nil
	}
	if negated {
		ts.Check(look())
	} else {
		ts.Check(patiently(look))
	}
}

const faultsOfThePage = `[
	document.documentElement.scrollWidth > innerWidth && "it scrolls sideways",
	!document.querySelector("h1") && "it has no heading",
	getComputedStyle(document.body).margin != "0px" && "it has no style",
	...[...document.querySelectorAll("a, button, select, input:not([type=hidden])")].map(e => !(e.ariaLabel || e.textContent.trim() || e.labels?.length) && "no name: " + e.outerHTML),
	...[...document.querySelectorAll(".card, .card :is(td, li, pre, dd)")].map(e => e.checkVisibility() && e.getBoundingClientRect().right > innerWidth && "cut off: " + e.textContent.slice(0, 60)),
].filter(Boolean)`

// Inspect NAME checks the page on a desk and on a phone, and that the browser has had no complaint. With $SHOTS, it saves pictures there.
func (commands) Inspect(ts *testscript.TestScript, _ bool, args []string) {
	b := browserOf(ts)
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "dark", 380}, {"wide", "light", 1360}} {
		_, err := chromedp.Call(b.tab(), emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}})
		ts.Check(err)
		mustAct(ts, chromedp.EmulateViewport(screen.width, 860))
		faults := mustAct(ts, chromedp.Evaluate[[]string](`scrollTo(0, 0); `+faultsOfThePage))
		if dir := os.Getenv("SHOTS"); dir != "" {
			ts.Check(writeFile(filepath.Join(dir, args[0]+"-"+screen.name+".png"), mustAct(ts, chromedp.FullScreenshot(100))))
		}
		b.mu.Lock()
		faults = append(faults, b.complaints...)
		b.mu.Unlock()
		if len(faults) > 0 {
			ts.Fatalf("%s, %s: %q", args[0], screen.name, faults)
		}
	}
}

// Capture NAME PATTERN FILE sets a variable to the pattern's group in a file.
func (commands) Capture(ts *testscript.TestScript, _ bool, args []string) {
	found := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile(args[2]))
	if found == nil {
		ts.Fatalf("%s has no match:\n%s", args[2], ts.ReadFile(args[2]))
	}
	ts.Setenv(args[0], found[1])
}

func patiently(try func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 90*time.Second)
	defer cancel()
	return fleettest.Eventually(ctx, try)
}
