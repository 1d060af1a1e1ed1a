package queue

import (
	"maps"
	"os"
	"slices"
	"time"

	"cordon/internal/api"
	"cordon/internal/plain"
)

const (
	// A worker stays in the list for silentFor after it last checked in.
	silentFor  = time.Minute
	maxWorkers = 10_000
)

// CheckIn lists a worker. The list is only for show: the scheduler decides who is dead.
func (q *Queue) CheckIn(state api.WorkerState) (api.Fleet, error) {
	if q.config.Scheduler == nil {
		return api.Fleet{}, errNoWorkers
	}
	state.Name, state.Version = plain.Line(state.Name, 200), plain.Line(state.Version, 200)
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, known := q.fleet[state.Name]; known || len(q.fleet) < maxWorkers {
		q.fleet[state.Name] = api.Worker{WorkerState: state, LastSeen: time.Now().UTC()}
	}
	return api.Fleet{TaskQueue: q.config.TaskQueue}, nil
}

// CheckOut takes a worker off the list.
func (q *Queue) CheckOut(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.fleet, plain.Line(name, 200))
}

// expireWorkers needs mu.
func (q *Queue) expireWorkers() {
	maps.DeleteFunc(q.fleet, func(_ string, w api.Worker) bool { return time.Since(w.LastSeen) > silentFor })
}

// Workers lists the machines that run checks, by name.
func (q *Queue) Workers() []api.Worker {
	q.mu.Lock()
	defer q.mu.Unlock()
	running := map[string][]string{}
	for id, j := range q.live {
		if j.runs() {
			running[j.worker] = append(running[j.worker], id)
		}
	}
	of := func(worker string) []string {
		slices.Sort(running[worker])
		return append([]string{}, running[worker]...)
	}
	if q.config.Scheduler == nil {
		name, _ := os.Hostname()
		return []api.Worker{{WorkerState: api.WorkerState{Name: name, Version: q.config.Version, Slots: q.config.Running}, Running: of(""), LastSeen: time.Now().UTC()}}
	}
	q.expireWorkers()
	all := []api.Worker{}
	for _, name := range slices.Sorted(maps.Keys(q.fleet)) {
		w := q.fleet[name]
		w.Running = of(name)
		all = append(all, w)
	}
	return all
}
