package job

import (
	"fmt"
	"testing"

	"cordon/internal/ecosystem"
	"cordon/internal/testbed"
)

func TestAnObstacleBringsItsOwnRemedy(t *testing.T) {
	const start = "cordon cannot install this project: "
	p := &Plan{Recipe: &ecosystem.Recipe{}}
	testbed.Must(t, p.Obstacle())

	p.Recipe.Install.Obstruct(ecosystem.InstallToolchain, "no node")
	testbed.Equal(t, "one", p.Obstacle().Error(), start+"no node; "+string(ecosystem.InstallToolchain))

	p.Recipe.Install.Obstruct(ecosystem.AllowItsHost, "a is far")
	p.Recipe.Install.Obstruct(ecosystem.AllowItsHost, "b is far")
	testbed.Equal(t, "three", p.Obstacle().Error(), fmt.Sprintf("%sno node; a is far; b is far; %s; %s", start, ecosystem.InstallToolchain, ecosystem.AllowItsHost))

	p.Settings.Install = new("true")
	testbed.Must(t, p.Obstacle())
}
