//go:build !linux

package main

import "errors"

func readUsage(int) (usage, error) {
	return usage{}, errors.New("a proxy's CPU and memory are measured only on Linux")
}

func resetPeakRSS(int) error { return errors.ErrUnsupported }
