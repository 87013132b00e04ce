package dingtalk

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

var _ channel.Forms = (*service)(nil)

// textField returns the name of the template's text field.
func (s *service) textField(ctx context.Context) (string, error) {
	var template struct {
		Result struct {
			Schema struct {
				Items []struct {
					Component string `json:"componentName"`
					Props     struct {
						Label string `json:"label"`
					} `json:"props"`
				} `json:"items"`
			} `json:"schemaContent"`
		} `json:"result"`
	}
	if err := s.call(ctx, http.MethodGet, "/workflow/forms/schemas/processCodes?processCode="+url.QueryEscape(s.formTemplate), nil, &template); err != nil {
		return "", err
	}
	for _, item := range template.Result.Schema.Items {
		if item.Component == "TextareaField" {
			return item.Props.Label, nil
		}
	}
	return "", channel.Permanentf("the approval template needs a multi-line text field")
}

func (s *service) Check(ctx context.Context) error {
	_, err := s.textField(ctx)
	return err
}

func (s *service) Open(ctx context.Context, form channel.Form) (string, error) {
	name, err := s.textField(ctx)
	if err != nil {
		return "", err
	}
	mode := "OR"
	if len(form.Approvers) == 1 {
		mode = "NONE"
	} else if form.NeedsSeveral {
		mode = "AND"
	}
	var opened struct {
		ID string `json:"instanceId"`
	}
	err = s.call(ctx, http.MethodPost, "/workflow/processInstances", remote.Object{
		"processCode": s.formTemplate, "originatorUserId": form.Submitter,
		"formComponentValues": []remote.Object{{"name": name, "value": form.Text}},
		"approvers":           []remote.Object{{"actionType": mode, "userIds": form.Approvers}},
	}, &opened)
	return opened.ID, err
}

type instance struct {
	Status string `json:"status"`
	Values []struct {
		Value string `json:"value"`
	} `json:"formComponentValues"`
	Records []struct {
		User   string `json:"userId"`
		Type   string `json:"type"`
		Result string `json:"result"`
		Remark string `json:"remark"`
	} `json:"operationRecords"`
	Tasks []struct {
		User string `json:"userId"`
	} `json:"tasks"`
}

func (s *service) getForm(ctx context.Context, ref string) (instance, error) {
	var reply struct {
		Result instance `json:"result"`
	}
	err := s.call(ctx, http.MethodGet, "/workflow/processInstances?processInstanceId="+url.QueryEscape(ref), nil, &reply)
	return reply.Result, err
}

// Recover reads the submitter's recent forms, since DingTalk takes no idempotency key.
func (s *service) Recover(ctx context.Context, form channel.Form) (string, error) {
	for next := "0"; next != ""; {
		var page struct {
			Result struct {
				List []string `json:"list"`
				Next string   `json:"nextToken"` // a number, which comes as text and goes back as a number
			} `json:"result"`
		}
		if err := s.call(ctx, http.MethodPost, "/workflow/processes/instanceIds/query", remote.Object{
			"processCode": s.formTemplate, "startTime": form.Since.Add(-time.Minute).UnixMilli(),
			"userIds": []string{form.Submitter}, "nextToken": json.RawMessage(next), "maxResults": 20,
		}, &page); err != nil {
			return "", err
		}
		for _, ref := range page.Result.List {
			i, err := s.getForm(ctx, ref)
			if err != nil {
				return "", err
			}
			for _, v := range i.Values {
				if strings.HasPrefix(v.Value, form.Key) {
					return ref, nil
				}
			}
		}
		next = page.Result.Next
	}
	return "", nil
}

func (s *service) Read(ctx context.Context, ref string) (channel.FormState, error) {
	i, err := s.getForm(ctx, ref)
	state := channel.FormState{Closed: i.Status == "COMPLETED" || i.Status == "TERMINATED", Withdrawn: i.Status == "TERMINATED"}
	for _, task := range i.Tasks {
		state.Tasks = append(state.Tasks, task.User)
	}
	for n, r := range i.Records {
		action := channel.Action{ID: strconv.Itoa(n), Account: r.User, Comment: r.Remark}
		// EXECUTE_TASK_AGENT is left out: a delegate's action may be recorded under the name of the person whom they stand in for.
		switch result := strings.ToUpper(r.Result); {
		case r.Type == "EXECUTE_TASK_NORMAL" && result == "AGREE":
			action.Choice = approval.Approve
		case r.Type == "EXECUTE_TASK_NORMAL" && result == "REFUSE":
			action.Choice = approval.Reject
		case r.Type == "REDIRECT_TASK": // which does not say to whom
		default:
			continue
		}
		state.Actions = append(state.Actions, action)
	}
	return state, err
}

func (s *service) Withdraw(ctx context.Context, ref, _, why string) error {
	var reply struct {
		Done bool `json:"result"`
	}
	err := s.call(ctx, http.MethodPost, "/workflow/processInstances/terminate", remote.Object{"processInstanceId": ref, "isSystem": true, "remark": why}, &reply)
	// Here, internalError is how a template forbids it. A day of retries would use up a tenth of the month's calls.
	if errors.Is(err, apiError("internalError")) || err == nil && !reply.Done {
		return channel.Permanentf("DingTalk did not withdraw it: check that the template's advanced settings let submitters withdraw a form")
	}
	return err
}
