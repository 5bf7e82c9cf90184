// Whatever comes from a document or a model goes into the page as text, never as markup.

const find = (selector, within = document) => within.querySelector(selector);
const fromTemplate = (id) => find(`#${id}`).content.firstElementChild.cloneNode(true);
const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
const TURNS_REMEMBERED = 6;

let history = [];
let answering = null;

async function call(route, body, signal) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(`v1/${route}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: body && JSON.stringify(body),
    signal,
  });
  if (response.status === 401) {
    find("#key-form").hidden = false;
    find("#key-form input").focus();
    throw new Error(key ? "That key is not right." : "Enter the key to go on.");
  }
  if (!response.ok) {
    const { error } = await response.json().catch(() => ({}));
    throw Object.assign(new Error(error?.message ?? `The server answered ${response.status}.`), { status: response.status });
  }
  return response;
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop();
    for (const data of events.map((event) => event.slice("data: ".length))) {
      if (data === "[DONE]") return;
      yield JSON.parse(data);
    }
  }
  throw new Error("The server broke off.");
}

async function listDocuments() {
  try {
    const { documents } = await (await call("documents")).json();
    find("#documents").replaceChildren(...documents.map((name) => new Option(name, name)));
    find("#status").textContent = `${documents.length.toLocaleString("en")} document${documents.length === 1 ? "" : "s"}`;
  } catch (error) {
    find("#status").textContent = error.message;
    if (error.status === 503) setTimeout(listDocuments, 2000);
  }
}

async function ask(question, source) {
  answering?.abort();
  const { signal } = (answering = new AbortController());
  const turn = fromTemplate("turn");
  const answer = find(".answer", turn);
  find(".question", turn).textContent = question;
  find("#turns").append(turn);
  find("#new").hidden = false;
  find("#ask").scrollIntoView({ block: "end" });
  const asked = { role: "user", content: question };
  try {
    const body = { model: "tidemill", messages: [...history, asked], source, stream: true };
    for await (const chunk of chunksOf(await call("chat/completions", body, signal))) {
      if (chunk.error) throw new Error(chunk.error.message);
      answer.append(chunk.choices[0].delta.content ?? "");
      if (chunk.sources) showEvidence(turn, chunk, question);
    }
    history = [...history, asked, { role: "assistant", content: answer.textContent }].slice(-TURNS_REMEMBERED);
  } catch (error) {
    warn(turn, signal.aborted ? "Stopped." : error.message);
  }
  answer.ariaBusy = "false";
  listDocuments();
}

function warn(turn, text) {
  find(".warnings", turn).append(element("p", text));
}

function showEvidence(turn, reply, question) {
  const { citations, passages, unsupported_numbers: numbers } = reply;
  if (reply.choices[0].finish_reason === "length") find(".answer", turn).append("…");
  if (numbers.length) warn(turn, `Not in the cited passages: ${numbers.join(", ")}.`);
  reply.notes.forEach((note) => warn(turn, note));
  if (passages.length && !citations.length) warn(turn, "No passage supports this answer. The model read these:");
  for (const cited of citations.length ? citations : passages) {
    const item = fromTemplate("citation");
    const onPage = passages.filter((each) => each.document === cited.document && each.page === cited.page);
    const passage = onPage.find((each) => each.text.includes(cited.quote ?? cited.text)) ?? onPage[0];
    find("button", item).textContent = `${cited.source}, ${cited.where}`;
    find("button", item).onclick = () => showPage(cited, passage.text);
    find("blockquote", item).textContent = cited.quote ?? "";
    find(".citations", turn).append(item);
  }
  find(".stack", turn).textContent = `Answered by ${Object.values(reply.stack).filter(Boolean).join(" → ")}`;
  find("details", turn).hidden = false;
  find(".correction", turn).elements.question.value = question;
  find(".correction", turn).onsubmit = correct;
}

async function showPage(cited, passage) {
  const place = find("#viewer-page");
  find("#viewer-title").textContent = `${cited.source}, ${cited.where}`;
  find("#zoom").hidden = true;
  place.replaceChildren(element("p", "Loading the page…"));
  find("#viewer").showModal();
  try {
    const body = { document: cited.document, page: cited.page, passage, quote: cited.quote ?? "" };
    const page = await (await call("page", body)).json();
    await (page.picture ? showPicture(place, page) : showText(place, page, [cited.quote, passage.split("\n").at(-1)]));
  } catch (error) {
    place.replaceChildren(element("p", error.message));
  }
}

async function showPicture(place, page) {
  const picture = Object.assign(new Image(), { src: page.picture, alt: page.text });
  await picture.decode();
  place.replaceChildren(picture);
  const scrollToMark = () => (place.scrollTop = page.mark_at * picture.clientHeight - place.clientHeight / 3);
  scrollToMark();
  find("#zoom").hidden = false;
  find("#zoom").onclick = () => {
    find("#zoom").ariaPressed = String(place.classList.toggle("zoomed"));
    scrollToMark();
  };
}

function showText(place, page, wanted) {
  const marked = wanted.find((text) => text && page.text.includes(text)) ?? "";
  const at = page.text.indexOf(marked);
  const [text, mark] = [element("p", page.text.slice(0, at)), element("mark", marked)];
  text.dir = "auto";
  text.append(mark, page.text.slice(at + marked.length));
  place.replaceChildren(text);
  mark.scrollIntoView({ block: "center" });
}

async function correct(event) {
  event.preventDefault();
  const { question, answer, source, page, unanswerable } = event.target.elements;
  const output = find("output", event.target);
  try {
    await call("corrections", {
      question: question.value,
      answer: answer.value,
      source: source.value,
      page: page.valueAsNumber || null,
      answerable: !unanswerable.checked,
    });
    output.textContent = "Saved. The next release is tested on it.";
  } catch (error) {
    output.textContent = error.message;
  }
}

find("#ask").onsubmit = (event) => {
  event.preventDefault();
  const { question, source } = event.target.elements;
  if (question.value.trim()) ask(question.value.trim(), source.value.trim());
  question.value = "";
};

find("#key-form").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", event.target.elements.key.value.trim());
  event.target.reset();
  event.target.hidden = true;
  find("#ask input").focus();
  listDocuments();
};

find("#new").onclick = () => {
  answering?.abort();
  history = [];
  find("#turns").replaceChildren();
  find("#new").hidden = true;
  find("#ask input").focus();
};

listDocuments();
