package wecom

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

var _ channel.Forms = (*service)(nil)

// textField returns the id of the template's text control.
func (s *service) textField(ctx context.Context) (string, error) {
	var template struct {
		Content struct {
			Controls []struct {
				Property struct {
					Control string `json:"control"`
					ID      string `json:"id"`
				} `json:"property"`
			} `json:"controls"`
		} `json:"template_content"`
	}
	if err := s.call(ctx, "/oa/gettemplatedetail", remote.Object{"template_id": s.template}, &template); err != nil {
		return "", err
	}
	for _, c := range template.Content.Controls {
		if c.Property.Control == "Textarea" {
			return c.Property.ID, nil
		}
	}
	return "", channel.Permanentf("the approval template needs a multi-line text control")
}

func (s *service) Check(ctx context.Context) error {
	_, err := s.textField(ctx)
	return err
}

func (s *service) Open(ctx context.Context, form channel.Form) (string, error) {
	const everyone, anyone = 1, 2
	id, err := s.textField(ctx)
	if err != nil {
		return "", err
	}
	mode := anyone
	if form.NeedsSeveral {
		mode = everyone
	}
	var opened struct {
		No string `json:"sp_no"`
	}
	err = s.call(ctx, "/oa/applyevent", remote.Object{
		"creator_userid": form.Submitter, "template_id": s.template, "use_template_approver": 0,
		"process":      remote.Object{"node_list": []remote.Object{{"type": 1, "apv_rel": mode, "userid": form.Approvers}}},
		"apply_data":   remote.Object{"contents": []remote.Object{{"control": "Textarea", "id": id, "value": remote.Object{"text": form.Text}}}},
		"summary_list": summary(form.Title),
	}, &opened)
	return opened.No, err
}

// summary wraps a title into the three lines of 20 characters that a list of forms shows.
func summary(title string) (list []remote.Object) {
	const maxLines, width = 3, 20
	var lines []string
	for word := range strings.FieldsSeq(title) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, redact.Line(word, width))
		}
	}
	for _, line := range lines[:min(len(lines), maxLines)] {
		list = append(list, remote.Object{"summary_info": []remote.Object{{"text": line, "lang": "zh_CN"}}})
	}
	return list
}

// The statuses of a form and of one person's part in it. They differ at 4.
const (
	pending, agreed, refused    = 1, 2, 3
	transferred                 = 4
	withdrawn, revoked, deleted = 4, 6, 7
)

// minHumanSeconds is how soon after a form opens a person could approve it. A
// template can approve in someone's name, as when they are also the submitter,
// and only the time tells that from their own approval.
const minHumanSeconds = 3

type instance struct {
	Status int   `json:"sp_status"`
	Opened int64 `json:"apply_time"`
	Data   struct {
		Contents []struct {
			Value struct {
				Text string `json:"text"`
			} `json:"value"`
		} `json:"contents"`
	} `json:"apply_data"`
	Records []struct {
		Details []struct {
			Approver struct {
				ID string `json:"userid"`
			} `json:"approver"`
			Speech string `json:"speech"`
			Status int    `json:"sp_status"`
			Time   int64  `json:"sptime"`
		} `json:"details"`
	} `json:"sp_record"`
}

func (s *service) getForm(ctx context.Context, ref string) (instance, error) {
	var reply struct {
		Info instance `json:"info"`
	}
	err := s.call(ctx, "/oa/getapprovaldetail", remote.Object{"sp_no": ref}, &reply)
	return reply.Info, err
}

// Recover reads the submitter's recent forms, since WeCom takes no idempotency key.
func (s *service) Recover(ctx context.Context, form channel.Form) (string, error) {
	for cursor := ""; ; {
		var page struct {
			List []string `json:"sp_no_list"`
			Next string   `json:"new_next_cursor"`
		}
		if err := s.call(ctx, "/oa/getapprovalinfo", remote.Object{
			"starttime": strconv.FormatInt(form.Since.Unix()-60, 10), "endtime": strconv.FormatInt(s.now().Unix()+60, 10), "new_cursor": cursor, "size": 100,
			"filters": []remote.Object{{"key": "template_id", "value": s.template}, {"key": "creator", "value": form.Submitter}},
		}, &page); err != nil {
			return "", err
		}
		for _, ref := range page.List {
			i, err := s.getForm(ctx, ref)
			if err != nil {
				return "", err
			}
			for _, c := range i.Data.Contents {
				if strings.HasPrefix(c.Value.Text, form.Key) {
					return ref, nil
				}
			}
		}
		if cursor = page.Next; cursor == "" {
			return "", nil
		}
	}
}

func (s *service) Read(ctx context.Context, ref string) (channel.FormState, error) {
	i, err := s.getForm(ctx, ref)
	state := channel.FormState{Closed: i.Status != pending, Withdrawn: i.Status == withdrawn || i.Status == revoked || i.Status == deleted}
	for step, record := range i.Records {
		for _, d := range record.Details {
			state.Tasks = append(state.Tasks, d.Approver.ID)
			action := channel.Action{ID: fmt.Sprint(step, d.Approver.ID, d.Status), Account: d.Approver.ID, Comment: d.Speech}
			switch {
			case d.Status == agreed && d.Time-i.Opened >= minHumanSeconds:
				action.Choice = approval.Approve
			case d.Status == refused:
				action.Choice = approval.Reject
			case d.Status == transferred: // which does not say to whom
			default:
				continue
			}
			state.Actions = append(state.Actions, action)
		}
	}
	return state, err
}

// Withdraw is not supported: WeCom has no call for it.
func (*service) Withdraw(context.Context, string, string, string) error { return errors.ErrUnsupported }
