//go:build interop

package interop

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// browser is one tab of a headless Chromium.
type browser struct {
	ctx context.Context
	t   *testing.T
}

// newBrowser fails the test on any exception, and on anything that the page's policy blocks.
func newBrowser(t *testing.T) browser {
	ctx, quit := chromedp.NewExecAllocator(patiently(t), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium has no sandbox for root
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true), chromedp.NoFirstRun)...)
	ctx, _ = chromedp.NewContext(ctx)
	b := browser{ctx, t}
	b.do(chromedp.EmulateViewport(1160, 800))

	var reading sync.WaitGroup
	console := chromedp.Console(ctx)
	reading.Go(func() {
		for message, err := range console {
			if err == nil && message.Source != "network" { // requests fail when a test stops weaver
				t.Errorf("the browser reports: %v", message)
			}
		}
	})
	t.Cleanup(func() {
		quit()
		reading.Wait()
	})
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b browser, script string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(script, args...)))
	must(b.t, err)
	return value
}

// texts returns the text of each match that is on show.
func (b browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector)
}

func (b browser) awaitTexts(selector string, want ...string) {
	b.t.Helper()
	eventually(b.t, func() error {
		if got := b.texts(selector); !slices.Equal(got, want) {
			return fmt.Errorf("%s shows %q, want %q", selector, got, want)
		}
		return nil
	})
}

func (b browser) await(condition string) {
	b.t.Helper()
	eventually(b.t, func() error {
		if !evaluate[bool](b, "Boolean(%s)", condition) {
			return fmt.Errorf("this does not hold: %s", condition)
		}
		return nil
	})
}

func (b browser) prefer(colourScheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: colourScheme}},
	})
	must(b.t, err)
}

func (b browser) screenshot(path string) {
	b.t.Helper()
	const lossless = 100
	image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(lossless))
	must(b.t, err)
	must(b.t, os.WriteFile(path, image, 0o644))
}
