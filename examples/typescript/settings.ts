// Where the worker's API is, and the token for it, if it needs one.

export const baseUrl = process.env.TASKBRIEF_URL ?? "http://127.0.0.1:8090";

const token = process.env.TASKBRIEF_API_TOKEN;
export const headers: Record<string, string> = token ? { Authorization: `Bearer ${token}` } : {};
