// Writes api.d.ts, the types of every route, from the worker's own OpenAPI document.

import { writeFile } from "node:fs/promises";
import openapiTS, { astToString } from "openapi-typescript";
import { baseUrl, headers } from "./settings.js";

const reply = await fetch(`${baseUrl}/v1/openapi.json`, { headers });
const document = await reply.text();
if (!reply.ok) {
  throw new Error(`${baseUrl} answered ${reply.status}: ${document}`);
}
await writeFile("api.d.ts", astToString(await openapiTS(document)));
