package vector

import (
	"slices"
	"strconv"
)

// UniqueNames returns the fields with each repeat of a name renamed name_2, name_3 and so on.
func UniqueNames(fields []Field) []Field {
	taken := make(map[string]bool, len(fields))
	for _, field := range fields {
		taken[field.Name] = true
	}
	uses := make(map[string]int, len(fields))
	unique := slices.Clone(fields)
	for i, field := range fields {
		if uses[field.Name]++; uses[field.Name] == 1 {
			continue
		}
		for taken[field.Name+"_"+strconv.Itoa(uses[field.Name])] {
			uses[field.Name]++
		}
		unique[i].Name += "_" + strconv.Itoa(uses[field.Name])
		taken[unique[i].Name] = true
	}
	return unique
}
