package feishu

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

type forms struct{ *service }

func (s *service) Forms() channel.Forms {
	if s.template == "" {
		return nil
	}
	return forms{s}
}

func (forms) Interval() time.Duration { return time.Minute }

type widget struct {
	ID    string `json:"id"`
	Type  string `json:"type"`
	Value string `json:"value,omitempty"`
}

// prepare subscribes to the template's events, and returns its text field and
// the step whose approvers the submitter chooses.
func (f forms) prepare(ctx context.Context) (text widget, step string, err error) {
	var template struct {
		Form  string `json:"form"`
		Nodes []struct {
			ID     string `json:"node_id"`
			Chosen bool   `json:"need_approver"`
		} `json:"node_list"`
	}
	path := "/approval/v4/approvals/" + url.PathEscape(f.template)
	if err := f.call(ctx, http.MethodGet, path, nil, &template); err != nil {
		return text, "", err
	}
	_ = f.call(ctx, http.MethodPost, path+"/subscribe", nil, nil) // a repeat is an error, and polling covers a failure
	var widgets []widget
	_ = wire.Unmarshal([]byte(template.Form), &widgets)
	i := slices.IndexFunc(widgets, func(w widget) bool { return w.Type == "textarea" })
	for _, node := range template.Nodes {
		if node.Chosen && i >= 0 {
			return widgets[i], node.ID, nil
		}
	}
	return text, "", channel.Permanentf("the approval template needs a paragraph field, and a step whose approvers the submitter chooses")
}

func (f forms) Check(ctx context.Context) error {
	_, _, err := f.prepare(ctx)
	return err
}

func (f forms) Open(ctx context.Context, form channel.Form) (string, error) {
	text, step, err := f.prepare(ctx)
	if err != nil {
		return "", err
	}
	text.Value = form.Text
	var opened instance
	err = f.call(ctx, http.MethodPost, "/approval/v4/instances", remote.Object{
		"approval_code": f.template, "open_id": form.Submitter, "uuid": form.Key, "form": remote.Quoted([]widget{text}),
		"node_approver_open_id_list": []remote.Object{{"key": step, "value": form.Approvers}},
	}, &opened)
	if errors.Is(err, refusal(60012)) { // the key is in use
		opened, err = f.get(ctx, form.Key)
	}
	return opened.Code, err
}

type instance struct {
	Code     string   `json:"instance_code"`
	Status   string   `json:"status"`
	Reverted bool     `json:"reverted"`
	Tasks    []person `json:"task_list"`
	Timeline []struct {
		Type    string `json:"type"`
		OpenID  string `json:"open_id"`
		Comment string `json:"comment"`
		// Ext is JSON. A transfer's lists the new holder.
		Ext string `json:"ext"`
	} `json:"timeline"`
}

func holder(ext string) string {
	var named struct {
		OpenIDs []string `json:"open_id_list"`
	}
	if wire.Unmarshal([]byte(ext), &named) != nil || len(named.OpenIDs) != 1 {
		return ""
	}
	return named.OpenIDs[0]
}

func (f forms) get(ctx context.Context, ref string) (i instance, err error) {
	err = f.call(ctx, http.MethodGet, "/approval/v4/instances/"+url.PathEscape(ref), nil, &i)
	return i, err
}

// Recover takes any refusal for "there is none". If that is wrong, the key still prevents a second form.
func (f forms) Recover(ctx context.Context, form channel.Form) (string, error) {
	i, err := f.get(ctx, form.Key)
	if failure, ok := errors.AsType[*channel.Failure](err); ok && failure.Permanent {
		return "", nil
	}
	return i.Code, err
}

func (f forms) Read(ctx context.Context, ref string) (channel.FormState, error) {
	i, err := f.get(ctx, ref)
	state := channel.FormState{Closed: i.Status != "PENDING", Withdrawn: i.Reverted || i.Status == "CANCELED" || i.Status == "DELETED"}
	for _, task := range i.Tasks {
		state.Tasks = append(state.Tasks, task.OpenID)
	}
	for n, step := range i.Timeline {
		act := channel.Act{ID: strconv.Itoa(n), Account: step.OpenID, Comment: step.Comment}
		switch step.Type {
		case "PASS":
			act.Choice = approval.Approve
		case "REJECT":
			act.Choice = approval.Reject
		case "TRANSFER":
			act.To = holder(step.Ext)
		default:
			continue
		}
		state.Acts = append(state.Acts, act)
	}
	return state, err
}

func (f forms) Withdraw(ctx context.Context, ref, submitter, _ string) error {
	return f.call(ctx, http.MethodPost, "/approval/v4/instances/cancel?user_id_type=open_id",
		remote.Object{"approval_code": f.template, "instance_code": ref, "user_id": submitter}, nil)
}
