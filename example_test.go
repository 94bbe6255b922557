package taskbrief_test

import (
	"context"
	"fmt"

	"github.com/taskbrief/taskbrief"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func Example() {
	memory, _ := taskbrief.Open("") // name a folder to keep what is added
	defer memory.Close()
	_ = memory.Add(context.Background(), "shop", event.Result{TaskID: "t-1", Output: "Invoice PDFs are rendered from templates/invoice.html."})
	brief, _ := memory.Brief(context.Background(), "shop", event.Task{ID: "t-2", Subject: "Add a logo to invoice PDFs"})
	fmt.Println(brief.Hits[0].Title) // brief.Prompt is what goes to the model
	// Output: Result for t-1
}
