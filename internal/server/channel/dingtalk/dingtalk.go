// Package dingtalk sends cards to DingTalk, hears from it over Stream, and
// opens forms in its approval system.
package dingtalk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/envelope"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{Type: "dingtalk", Rooms: "Conversation ids (cid…) that get every card", Open: open, Keys: []channel.Key{
		{Name: "client_id", Ask: "The Client ID (AppKey), under Credentials", Required: true},
		{Name: "client_secret", Ask: "The Client Secret", Required: true, Secret: true},
		{Name: "corp_id", Ask: "The CorpId (ding…), on the developer console's home page", Required: true},
		{Name: "card_template", Ask: "A card template's id, for buttons (without one, people reply in text)"},
		{Name: "form_template"},
		{Name: "token", Secret: true},
		{Name: "aes_key", Secret: true},
		{Name: "api_url"},
	}}
}

type service struct {
	url, id, secret, corp, cardTemplate, formTemplate string
	token                                             remote.Token
	box                                               *envelope.Box
}

func open(settings channel.Settings) (_ channel.Service, err error) {
	k := settings.Keys
	s := &service{
		url: remote.Base(settings, "api_url", "https://api.dingtalk.com") + "/v1.0", id: k["client_id"], secret: k["client_secret"],
		corp: k["corp_id"], cardTemplate: k["card_template"], formTemplate: k["form_template"],
	}
	s.token = remote.Token{Now: settings.Now, Fetch: s.fetchToken}
	s.box, err = envelope.NewBox(k, s.id)
	return s, err
}

// maxValue is the most that one of a card's variables holds.
const maxValue = 1000

func (s *service) Traits() channel.Traits {
	t := channel.Traits{Call: 2000, Facts: 1500, Part: 3800, Chat: true, SetupHint: "set the robot's message mode to Stream, and publish it"}
	if s.cardTemplate != "" {
		t.Call, t.Facts, t.Buttons = maxValue, maxValue, true
		t.SetupHint = "in the card template, give each button a request callback with the parameter `say`, and publish the template"
	}
	if s.formTemplate != "" {
		t.FormPoll = 15 * time.Minute // the standard edition allows only 5,000 calls a month
	}
	return t
}

// An apiError is DingTalk's code for an error.
type apiError string

func (e apiError) Error() string { return string(e) }

// temporary reports whether the error may pass. DingTalk sends these with the
// status 400 or 403, as it does a mistake of ours.
func (e apiError) temporary() bool {
	return strings.Contains(string(e), "QpsLimit") || slices.Contains([]apiError{
		"send.too.fast", "send.byToken.tooFast", "too.many.group", "too.many.people", "autoflowLikeTriggerRateLimited",
		"internalError", "sysErrror", "unknown.send.result", // sysErrror is DingTalk's spelling
		"aflowProcessInstStatusException", // a form cannot be withdrawn in its first 15 seconds
	}, e)
}

func (s *service) do(ctx context.Context, method, path string, in, out any, header ...string) error {
	a, err := remote.Call(ctx, method, s.url+path, in, header...)
	if err != nil {
		return err
	} else if a.OK() {
		return a.Decode(out)
	}
	var result struct {
		Code    apiError `json:"code"`
		Message string   `json:"message"`
	}
	if err := a.Decode(&result); err != nil {
		return err
	}
	var hint string
	switch {
	case result.Code == "InvalidAuthentication" && header != nil:
		return remote.ErrToken
	case result.Code.temporary():
		return &channel.Failure{Err: fmt.Errorf("DingTalk says %q, %w", result.Message, result.Code), After: time.Second}
	case strings.Contains(string(result.Code), "ApiCountLimit"):
		hint = ": the organisation has used up this month's calls"
	case strings.Contains(string(result.Code), "PermissionDenied"):
		hint = ": grant the app this permission"
	case header == nil && a.Status < 500:
		hint = ": check `client_id` and `client_secret`"
	}
	return a.Failf("DingTalk says %q, %w%s", result.Message, result.Code, hint)
}

func (s *service) fetchToken(ctx context.Context) (string, int, error) {
	var issued struct {
		Token  string `json:"accessToken"`
		Expire int    `json:"expireIn"`
	}
	err := s.do(ctx, http.MethodPost, "/oauth2/accessToken", remote.Object{"appKey": s.id, "appSecret": s.secret}, &issued)
	return issued.Token, issued.Expire, err
}

func (s *service) call(ctx context.Context, method, path string, in, out any) error {
	return s.token.With(ctx, func(token string) error {
		return s.do(ctx, method, path, in, out, "X-Acs-Dingtalk-Access-Token", token)
	})
}

// variables fill the template, which shows a button while its value is not empty.
func variables(c channel.Card) remote.Object {
	v := map[string]string{
		"title": c.Title, "call": c.Call, "facts": c.Facts, "status": redact.Clip(c.Status, maxValue), "link": c.Link,
		"approve": "", "approve_label": "", "reject": "", "reject_label": "",
	}
	for _, b := range c.Buttons {
		name := "approve"
		if b.Danger {
			name = "reject"
		}
		v[name], v[name+"_label"] = b.Value, b.Label
	}
	return remote.Object{"cardParamMap": v}
}

// textRef starts the ref of a text message, which cannot be changed.
const textRef = "text/"

func (s *service) Send(ctx context.Context, to channel.Address, c channel.Card) (string, error) {
	if len(c.Buttons) == 0 {
		return textRef + c.Key, s.sendText(ctx, to, c.Text())
	}
	card := remote.Object{"cardTemplateId": s.cardTemplate, "outTrackId": c.Key, "callbackType": "STREAM", "userIdType": 1, "cardData": variables(c)}
	space, model, deliver := "IM_GROUP.", "imGroup", remote.Object{"robotCode": s.id}
	if to.Room == "" {
		space, model, deliver["spaceType"] = "IM_ROBOT.", "imRobot", "IM_ROBOT"
	}
	card["openSpaceId"] = "dtv1.card//" + space + cmp.Or(to.Room, to.Account)
	card[model+"OpenSpaceModel"], card[model+"OpenDeliverModel"] = remote.Object{"supportForward": false}, deliver
	type delivery struct {
		Success bool   `json:"success"`
		Error   string `json:"errorMsg"`
	}
	var sent struct {
		Result struct {
			Deliveries []delivery `json:"deliverResults"`
		} `json:"result"`
	}
	var resent struct {
		Deliveries []delivery `json:"result"`
	}
	err := s.call(ctx, http.MethodPost, "/card/instances/createAndDeliver", card, &sent)
	if errors.Is(err, apiError("param.cardAlreadyExist")) { // an earlier attempt made it, but may not have delivered it
		err = s.call(ctx, http.MethodPost, "/card/instances/deliver", remote.Object{
			"outTrackId": c.Key, "userIdType": 1, "openSpaceId": card["openSpaceId"], model + "OpenDeliverModel": deliver,
		}, &resent)
	}
	for _, d := range append(sent.Result.Deliveries, resent.Deliveries...) {
		if !d.Success {
			err = channel.Permanentf("DingTalk did not deliver the card (%s): check the id, and that the robot is there", d.Error)
		}
	}
	return c.Key, err
}

func (s *service) sendText(ctx context.Context, to channel.Address, text string) error {
	m := remote.Object{"robotCode": s.id, "msgKey": "sampleText", "msgParam": remote.Quoted(remote.Object{"content": text})}
	if to.Room != "" {
		m["openConversationId"] = to.Room
		return s.call(ctx, http.MethodPost, "/robot/groupMessages/send", m, nil)
	}
	m["userIds"] = []string{to.Account}
	var sent struct {
		Invalid   []string `json:"invalidStaffIdList"`
		Throttled []string `json:"flowControlledStaffIdList"`
	}
	switch err := s.call(ctx, http.MethodPost, "/robot/oToMessages/batchSend", m, &sent); {
	case len(sent.Invalid) > 0:
		return channel.Permanentf("DingTalk has no user %s within the app's range", to.Account)
	case len(sent.Throttled) > 0:
		return errors.New("DingTalk is limiting messages to this person")
	default:
		return err
	}
}

func (s *service) Update(ctx context.Context, ref string, c channel.Card) error {
	if strings.HasPrefix(ref, textRef) {
		return errors.ErrUnsupported
	}
	return s.call(ctx, http.MethodPut, "/card/instances",
		remote.Object{"outTrackId": ref, "cardData": variables(c), "cardUpdateOptions": remote.Object{"updateCardDataByKey": true}}, nil)
}
