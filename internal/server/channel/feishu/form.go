package feishu

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

var _ channel.Forms = (*service)(nil)

type widget struct {
	ID    string `json:"id"`
	Type  string `json:"type"`
	Value string `json:"value,omitempty"`
}

// prepare subscribes to the template's events, and returns its text field and
// the step whose approvers the submitter chooses.
func (s *service) prepare(ctx context.Context) (text widget, step string, err error) {
	var template struct {
		Form  string `json:"form"`
		Nodes []struct {
			ID     string `json:"node_id"`
			Chosen bool   `json:"need_approver"`
		} `json:"node_list"`
	}
	path := "/approval/v4/approvals/" + url.PathEscape(s.template)
	if err := s.call(ctx, http.MethodGet, path, nil, &template); err != nil {
		return text, "", err
	}
	_ = s.call(ctx, http.MethodPost, path+"/subscribe", nil, nil) // a repeat is an error, and polling covers a failure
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

func (s *service) Check(ctx context.Context) error {
	_, _, err := s.prepare(ctx)
	return err
}

func (s *service) Open(ctx context.Context, form channel.Form) (string, error) {
	text, step, err := s.prepare(ctx)
	if err != nil {
		return "", err
	}
	text.Value = form.Text
	var opened instance
	err = s.call(ctx, http.MethodPost, "/approval/v4/instances", remote.Object{
		"approval_code": s.template, "open_id": form.Submitter, "uuid": form.Key, "form": remote.Quoted([]widget{text}),
		"node_approver_open_id_list": []remote.Object{{"key": step, "value": form.Approvers}},
	}, &opened)
	if errors.Is(err, apiError(60012)) { // the key is in use
		opened, err = s.getForm(ctx, form.Key)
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

func transferredTo(ext string) string {
	var named struct {
		OpenIDs []string `json:"open_id_list"`
	}
	if wire.Unmarshal([]byte(ext), &named) != nil || len(named.OpenIDs) != 1 {
		return ""
	}
	return named.OpenIDs[0]
}

func (s *service) getForm(ctx context.Context, ref string) (i instance, err error) {
	err = s.call(ctx, http.MethodGet, "/approval/v4/instances/"+url.PathEscape(ref), nil, &i)
	return i, err
}

// Recover reads any refusal as "there is no such form". If that is wrong, the key still prevents a second form.
func (s *service) Recover(ctx context.Context, form channel.Form) (string, error) {
	i, err := s.getForm(ctx, form.Key)
	if channel.AsFailure(err).Permanent {
		return "", nil
	}
	return i.Code, err
}

func (s *service) Read(ctx context.Context, ref string) (channel.FormState, error) {
	i, err := s.getForm(ctx, ref)
	state := channel.FormState{Closed: i.Status != "PENDING", Withdrawn: i.Reverted || i.Status == "CANCELED" || i.Status == "DELETED"}
	for _, task := range i.Tasks {
		state.Tasks = append(state.Tasks, task.OpenID)
	}
	for n, step := range i.Timeline {
		action := channel.Action{ID: strconv.Itoa(n), Account: step.OpenID, Comment: step.Comment}
		switch step.Type {
		case "PASS":
			action.Choice = approval.Approve
		case "REJECT":
			action.Choice = approval.Reject
		case "TRANSFER":
			action.To = transferredTo(step.Ext)
		default:
			continue
		}
		state.Actions = append(state.Actions, action)
	}
	return state, err
}

func (s *service) Withdraw(ctx context.Context, ref, submitter, _ string) error {
	return s.call(ctx, http.MethodPost, "/approval/v4/instances/cancel?user_id_type=open_id",
		remote.Object{"approval_code": s.template, "instance_code": ref, "user_id": submitter}, nil)
}
