// An OpenID Connect provider on loopback. Any password will do, and the login is the address.
import { createRequire } from "node:module";

const [modules, port, redirect] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${modules}/`).resolve("oidc-provider"));

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "console", client_secret: "for-tests", redirect_uris: [redirect] }],
  claims: { email: ["email", "email_verified"] },
  findAccount: (_, id) => ({
    accountId: id,
    claims: () => ({ sub: id, email: id.split(" ")[0], email_verified: !id.endsWith(" unverified") }),
  }),
}).listen(Number(port), "127.0.0.1");
