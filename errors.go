package joinbus

import (
	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/fault"
)

// Error is what [errors.As] finds in any error from the cluster or the
// connection. It has a Code, a Message and, for SQL, a Position that counts
// characters from 1.
type Error = fault.Error

// Code says what kind of failure an [Error] is.
type Code = fault.Code

// The codes.
const (
	CodeSyntax      = fault.Syntax      // the SQL does not parse
	CodeUnsupported = fault.Unsupported // valid SQL that joinbus does not run
	CodeInvalid     = fault.Invalid     // a bad request, name, type or option
	CodeNotFound    = fault.NotFound    // no such table or column
	CodeExists      = fault.Exists      // the name is taken
	CodeData        = fault.Data        // overflow, division by zero, a value that does not convert
	CodeConflict    = fault.Conflict    // another write changed the table first
	CodeTooLarge    = fault.TooLarge    // past a stated limit
	CodeMemory      = fault.Memory      // a node's memory limit was reached
	CodeDiskFull    = disk.Full         // a node has no room for rows or records
	CodeBusy        = fault.Busy        // too many requests are waiting
	CodeDenied      = fault.Denied      // the caller may not do this
	CodeCancelled   = fault.Cancelled   // the client cancelled or went silent
	CodeTimeout     = fault.Timeout     // the request ran out of time
	CodeUnavailable = fault.Unavailable // a node or shard cannot be reached
	CodeCorrupt     = fault.Corrupt     // stored or received bytes fail their checks
	CodeInternal    = fault.Internal    // a fault in joinbus
)

// CodeOf returns the code of an error, or "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return fault.From(err).Code
}
