// The public API. Paths are relative, so that the console works under a proxy's prefix too.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  clear: () => sessionStorage.removeItem("token"),
};

const UNREACHABLE = "The service cannot be reached. Check that it is running.";

function refusal(status, text) {
  if (status === 401 && token.get()) {
    token.clear();
    dispatchEvent(new Event("hashchange"));
  }
  let message = `The service answered with status ${status}.`;
  try {
    const { detail } = JSON.parse(text);
    message = typeof detail === "string" ? detail : detail.map((fault) => fault.msg).join(" ");
  } catch {
    // A proxy's own page says nothing more.
  }
  return Object.assign(new Error(message), { status });
}

export async function request(path, { body, bearer = token.get(), ...options } = {}) {
  const headers = { Authorization: `Bearer ${bearer}`, "Content-Type": "application/json" };
  const response = await fetch(path, { headers, body: body && JSON.stringify(body), ...options }).catch(
    () => {
      throw new Error(UNREACHABLE);
    },
  );
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

export const get = async (path, options) => (await request(path, options)).json();
export const post = (path, body) => get(path, { method: "POST", body });

// fetch cannot report an upload's progress.
export function upload(path, form, { signal, onProgress } = {}) {
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open("POST", path);
    sending.setRequestHeader("Authorization", `Bearer ${token.get()}`);
    sending.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    sending.onload = () =>
      sending.status < 300
        ? resolve(JSON.parse(sending.response))
        : reject(refusal(sending.status, sending.response));
    sending.onerror = () => reject(new Error(`The upload broke off. ${UNREACHABLE}`));
    sending.onabort = () => reject(new Error("The upload was cancelled."));
    signal?.addEventListener("abort", () => sending.abort());
    sending.send(form);
  });
}

export function modelPath(name, version) {
  return `models/${encodeURIComponent(name)}${version ? `/versions/${version}` : ""}`;
}

export function modelLink(name, tab = "overview", version = undefined) {
  return `#/${modelPath(name)}/${tab}${version ? `?version=${version}` : ""}`;
}

// Calls `step` until it returns true or the page is left.
export async function poll(signal, milliseconds, step) {
  while (!signal.aborted && !(await step())) await new Promise((wake) => setTimeout(wake, milliseconds));
}
