package mcp

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cordon/internal/api"
	"cordon/internal/api/client"
	"cordon/internal/plain"
)

// heartbeat is well within the minute after which clients give up on a silent call.
const heartbeat = 10 * time.Second

// call is one use of a tool.
type call struct {
	*client.Client
	request *sdk.CallToolRequest

	mu    sync.Mutex
	steps float64
	doing string
}

// add offers a tool whose arguments are I's fields, less those that are withheld.
func add[I, O any](s *Server, name string, hints sdk.ToolAnnotations, description string, run func(context.Context, *call, I) (O, error), withheld ...string) {
	arguments := argumentsOf[I](withheld)
	serve := func(ctx context.Context, request *sdk.CallToolRequest) (any, error) {
		var in I
		err := arguments.decode(request.Params.Arguments, &in)
		if err != nil {
			return nil, err
		}
		ctx, stop := whileCallerWaits(ctx)
		var beating sync.WaitGroup
		defer beating.Wait()
		defer stop()
		c := &call{request: request, doing: "working"}
		beating.Go(func() { c.beat(ctx) })
		c.Client, err = s.connect(ctx)
		if err != nil {
			return nil, api.Errorf(api.Unavailable, "%v", err)
		}
		defer c.Close()
		return run(ctx, c, in)
	}
	tool := &sdk.Tool{Name: name, Description: description, Annotations: &hints, InputSchema: arguments.schema}
	s.sdk.AddTool(tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		answer, err := serve(ctx, request)
		if err != nil {
			answer = api.Failure{Error: *api.AsError(err)}
		}
		text := fit(answer)
		return &sdk.CallToolResult{IsError: err != nil, StructuredContent: json.RawMessage(text), Content: []sdk.Content{&sdk.TextContent{Text: string(text)}}}, nil
	})
}

func (c *call) beat(ctx context.Context) {
	for tick := time.Tick(heartbeat); ; {
		select {
		case <-tick:
			c.progress(ctx, "")
		case <-ctx.Done():
			return
		}
	}
}

// progress tells a client that asked what is being done. Empty repeats the last.
func (c *call) progress(ctx context.Context, doing string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.steps++
	if doing != "" {
		c.doing = plain.Line(doing, 200)
	}
	if token := c.request.Params.GetProgressToken(); token != nil {
		// A client that has gone ends ctx.
		_ = c.request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: c.steps, Message: c.doing})
	}
}
