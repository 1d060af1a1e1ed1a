package queue

import (
	"os"
	"slices"
	"time"

	"cordon/internal/api"
)

// Workers lists the machines that run checks.
func (q *Queue) Workers() []api.Worker {
	name, _ := os.Hostname()
	self := api.Worker{WorkerState: api.WorkerState{Name: name, Version: q.config.Version, Slots: q.config.Running}, Running: []string{}, LastSeen: time.Now().UTC()}
	q.mu.Lock()
	defer q.mu.Unlock()
	for id, j := range q.live {
		if j.cancel != nil {
			self.Running = append(self.Running, id)
		}
	}
	slices.Sort(self.Running)
	return []api.Worker{self}
}
