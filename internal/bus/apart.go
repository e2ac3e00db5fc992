package bus

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/joinbus/joinbus/internal/fault"
)

const whoAmI = "$SYS.REQ.USER.INFO"

// CheckApart makes sure that the users' accounts are not the nodes' own, whose members no grant can bind.
func (e *External) CheckApart(accounts []string) error {
	conn, err := e.Connect(0, ControlAccount)
	if err != nil {
		return err
	}
	defer conn.Close()
	var answer struct{ Data server.UserInfo }
	reply, err := conn.Request(whoAmI, nil, 30*time.Second)
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	switch own := answer.Data.Account; {
	case err != nil || own == "":
		return fault.New(fault.Unavailable, "--accounts needs to know the nodes' own account, and %s does not say: %v", whoAmI, err)
	case own == server.DEFAULT_GLOBAL_ACCOUNT:
		return fault.New(fault.Invalid, "--accounts needs the nodes in an account of their own, and %s has put them in the global one", e.address)
	case slices.Contains(accounts, own):
		return fault.New(fault.Invalid, "--accounts names %s, the nodes' own account, whose members are all administrators", own)
	case slices.Contains(accounts, ""):
		return fault.New(fault.Invalid, "--accounts has an empty name")
	}
	return nil
}
