package main

import (
	"errors"
	"os"
	"runtime/pprof"
)

// profiled runs work under the CPU profiler, if -cpuprofile asks for it.
func profiled(work func() error) error {
	if *cpuProfile == "" {
		return work()
	}
	file, err := os.Create(*cpuProfile)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
