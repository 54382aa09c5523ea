package service

import (
	"cmp"
	"fmt"
	"net/http"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"
)

// These handlers stand in for net/http/pprof. Importing that would publish profiles on the default
// mux of every program that embeds Syncer, and with them a command line that may hold a secret.

const maxProfileSeconds = 600

func serveProfileIndex(w http.ResponseWriter, _ *http.Request) {
	_, _ = fmt.Fprintln(w, "profile?seconds=30")
	for _, profile := range pprof.Profiles() {
		_, _ = fmt.Fprintln(w, profile.Name())
	}
}

func serveProfile(w http.ResponseWriter, r *http.Request) {
	profile := pprof.Lookup(r.PathValue("name"))
	if profile == nil {
		http.NotFound(w, r)
		return
	}
	if r.FormValue("gc") == "1" {
		runtime.GC() // A heap profile is as of the last collection.
	}
	debug, _ := strconv.Atoi(r.FormValue("debug")) // Without it, the binary format.
	_ = profile.WriteTo(w, debug)
}

func serveCPUProfile(w http.ResponseWriter, r *http.Request) {
	seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), "30"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		http.Error(w, fmt.Sprintf("seconds must be from 1 to %d", maxProfileSeconds), http.StatusBadRequest)
		return
	}
	length := time.Duration(seconds) * time.Second
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(length + time.Minute))
	if err := pprof.StartCPUProfile(w); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(length):
	case <-r.Context().Done():
	}
}
