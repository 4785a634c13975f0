// Asks for a token, which both pages then send for as long as the tab lasts.

import { byId, write } from "./page.js";

export const hasToken = () => Boolean(sessionStorage.getItem("token"));

// `refusal` is shown if a token has been tried already.
export function askForToken(refusal) {
  write({ "token-trouble": hasToken() ? refusal : "" });
  byId("token").ariaInvalid = hasToken();
  [byId("sign-in").hidden, byId("board").hidden] = [false, true];
  byId("token").focus();
  return new Promise((resolve) => {
    byId("sign-in").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("token", byId("token").value);
      byId("sign-in").reset();
      byId("sign-in").hidden = true;
      resolve();
    };
  });
}
