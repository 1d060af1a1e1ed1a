package api

import "time"

// WorkerState is what a worker says of itself.
type WorkerState struct {
	Name     string `json:"name" minLength:"1" maxLength:"200"`
	Version  string `json:"version" maxLength:"200"`
	Slots    int    `json:"slots" minimum:"1" doc:"How many checks it runs at once."`
	Draining bool   `json:"draining" doc:"It ends the checks that it has, and takes no more."`
}

// Worker is a machine that runs checks. With no Temporal, that is the service itself.
type Worker struct {
	WorkerState
	Running  []string  `json:"running" nullable:"false" doc:"The IDs of its checks."`
	LastSeen time.Time `json:"last_seen"`
}
