package tools

import (
	"context"
	"encoding/json"

	"github.com/taskbrief/taskbrief/internal/cli/toolschema"
)

// define completes a tool from a function. The fields of its last parameter are the tool's arguments: their
// jsonschema tags describe them, and those without omitempty are required.
func define[Arguments any](tool Tool, name, description string, run func(context.Context, *Task, Arguments) (string, error)) Tool {
	tool.Name, tool.Description, tool.Schema = name, description, schemaOf[Arguments]()
	tool.Run = func(ctx context.Context, task *Task, encoded json.RawMessage) (string, error) {
		var arguments Arguments
		if err := json.Unmarshal(encoded, &arguments); err != nil {
			return "", mistakef("the arguments do not fit %s: %w", name, err)
		}
		return run(ctx, task, arguments)
	}
	return tool
}

func schemaOf[Arguments any]() (schema map[string]any) {
	encoded, err := json.Marshal(toolschema.For[Arguments]())
	if err == nil {
		err = json.Unmarshal(encoded, &schema)
	}
	if err != nil {
		panic(err)
	}
	return schema
}

// texts is a list, for which models also write its only item.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	var only string
	if json.Unmarshal(data, &only) == nil {
		*t = texts{only}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(t))
}
