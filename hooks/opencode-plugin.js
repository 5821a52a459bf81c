// Written by `vaultbrain connect opencode`; `vaultbrain disconnect opencode` removes it.
// One file serves OpenCode 1 (`server`) and 2 (`setup`). It only relays: the hook decides.
import { execFile } from "node:child_process"

const COMMANDS = /* commands */ null
const TIMEOUT_MS = 10_000

const mcpServer = () => ({ type: "local", command: COMMANDS.mcp })

// An exception in a hook would fail the user's tool call.
const guarded = (hook) => async (...values) => {
  try {
    await hook(...values)
  } catch {}
}

// The plugin may be installed both for the user and for the project; the first copy serves.
function isFirstCopy(directory) {
  const owners = (globalThis[Symbol.for("vaultbrain")] ??= new Map())
  if (!owners.has(directory)) owners.set(directory, import.meta.url)
  return owners.get(directory) === import.meta.url
}

function runHook(payload) {
  return new Promise((resolve) => {
    const [program, ...args] = COMMANDS.hook
    const options = { timeout: TIMEOUT_MS, windowsHide: true }
    const hook = execFile(program, args, options, (_, output) => resolve(output))
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload))
  }).then((output) => JSON.parse(output || "{}"))
}

class Relay {
  sessions = new Map()
  unlinked = new Set()
  queue = Promise.resolve()

  constructor(directory, lookUp) {
    this.directory = directory
    this.lookUp = lookUp
  }

  // Hooks run one after another, so that they see things in the order they happened.
  send(session, name, facts = {}) {
    const child = session.root === session.id ? undefined : session.id
    const payload = { hook_event_name: name, session_id: session.root, cwd: this.directory }
    Object.assign(payload, { child, agent: session.agent }, facts)
    const answered = this.queue.then(() => runHook(payload)).catch(() => ({}))
    this.queue = answered
    return answered.then((answer) => ({
      context: answer.hookSpecificOutput?.additionalContext,
      notice: answer.systemMessage,
    }))
  }

  async session(id, agent) {
    if (!this.sessions.has(id)) {
      const info = await this.lookUp(id)
      const root = info.parentID ? (await this.session(info.parentID)).root : id
      if (!this.sessions.has(id)) this.sessions.set(id, { id, root, agent: info.agent })
    }
    const session = this.sessions.get(id)
    session.agent = agent ?? session.agent
    return session
  }

  start(session) {
    return (session.start ??= this.send(session, "start"))
  }

  // Returns the advice for this prompt, and what the user is to be told.
  async prompt(session, prompt) {
    const started = session.start ? {} : await this.start(session)
    if (session.root !== session.id || !prompt) return { notice: started.notice }
    const { context, notice } = await this.send(session, "prompt", { prompt })
    return { context, notice: [started.notice, notice].filter(Boolean).join("\n") }
  }

  ask(session, call, target, task) {
    this.unlinked.add(call)
    this.send(session, "ask", { call, target, task })
  }

  link(id, call, spawned) {
    if (spawned && this.unlinked.delete(call)) {
      this.send(this.sessions.get(id), "link", { call, spawned })
    }
  }

  update(id, facts) {
    Object.assign(this.sessions.get(id) ?? {}, facts)
  }

  idle(id) {
    const session = this.sessions.get(id)
    if (session) this.send(session, "idle", { failed: session.failed, tokens: session.tokens })
  }

  end() {
    for (const session of this.sessions.values()) {
      if (session.root === session.id) this.send(session, "end")
    }
    return this.queue
  }
}

function total(usages) {
  const sum = (count) => usages.reduce((all, used) => all + count(used), 0)
  return {
    input: sum((used) => used.input + used.cache.read + used.cache.write),
    output: sum((used) => used.output + used.reasoning),
  }
}

async function server({ client, directory }) {
  if (!isFirstCopy(directory)) return {}
  const lookUp = async (id) => (await client.session.get({ path: { id } })).data
  const relay = new Relay(directory, lookUp)
  const tell = ({ notice }) => {
    if (notice) client.tui.showToast({ body: { message: notice, variant: "info" } }).catch(() => {})
  }

  // `tool.execute.after` does not fire for a failure, so dispatches are followed by their parts.
  function dispatchChanged({ sessionID, callID, state }) {
    relay.link(sessionID, callID, state.metadata?.sessionId)
    if (state.status !== "error") return
    relay.send(relay.sessions.get(sessionID), "error", { call: callID, error: state.error })
  }

  function messageChanged({ sessionID, id, tokens, error }) {
    const usages = (relay.sessions.get(sessionID).usages ??= new Map()).set(id, tokens)
    relay.update(sessionID, { tokens: total([...usages.values()]) })
    if (error) relay.update(sessionID, { failed: true })
  }

  return {
    config: guarded((config) => {
      config.mcp = { vaultbrain: mcpServer(), ...config.mcp }
    }),
    "chat.message": guarded(async ({ sessionID }, { message, parts }) => {
      const session = await relay.session(sessionID, message.agent)
      session.failed = false
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const answer = await relay.prompt(session, typed.map((part) => part.text).join("\n"))
      tell(answer)
      if (!answer.context) return
      const ids = { id: `${parts.at(-1).id}v`, sessionID, messageID: message.id }
      parts.push({ ...ids, type: "text", text: answer.context, synthetic: true })
    }),
    "experimental.chat.system.transform": guarded(async ({ sessionID }, { system }) => {
      const { context } = await relay.start(relay.sessions.get(sessionID))
      if (context) system.push(context)
    }),
    "tool.execute.before": guarded(async ({ tool, sessionID, callID }, { args }) => {
      if (tool !== "task") return
      relay.ask(await relay.session(sessionID), callID, args.subagent_type, args.description)
    }),
    "tool.execute.after": guarded(async ({ tool, sessionID, args }, { metadata }) => {
      if (tool !== "bash") return
      const facts = { command: args.command, exit: metadata.exit }
      relay.send(await relay.session(sessionID), "shell", facts).then(guarded(tell))
    }),
    event: guarded(({ event: { type, properties } }) => {
      if (type === "session.error") relay.update(properties.sessionID, { failed: true })
      if (type === "session.idle") relay.idle(properties.sessionID)
      if (type === "message.updated" && properties.info.tokens) messageChanged(properties.info)
      if (type === "message.part.updated" && properties.part.tool === "task") {
        dispatchChanged(properties.part)
      }
    }),
    dispose: guarded(() => relay.end()),
  }
}

async function setup(ctx) {
  // Version 1 calls this too, without the hooks.
  if (!ctx.tool?.hook || !isFirstCopy(ctx.location.directory)) return
  const relay = new Relay(ctx.location.directory, (sessionID) => ctx.session.get({ sessionID }))

  // The model is given the text, and the user is shown the description.
  const tell = guarded(async (sessionID, { context, notice }) => {
    if (!context && !notice) return
    const message = { text: context ?? notice, description: notice || undefined }
    await ctx.session.synthetic({ sessionID, ...message, resume: false })
  })

  const happened = guarded(({ type, data }) => {
    const id = data.sessionID
    if (type === "session.usage.updated") relay.update(id, { tokens: total([data.tokens]) })
    if (type === "session.tool.progress") relay.link(id, data.id, data.metadata?.sessionID)
    if (/^session\.execution\.(succeeded|failed|interrupted)$/.test(type)) {
      relay.update(id, { failed: !type.endsWith("succeeded") })
      relay.idle(id)
    }
  })

  await ctx.session.hook("prompt", guarded(async ({ sessionID, prompt }) => {
    const session = await relay.session(sessionID, (await ctx.session.get({ sessionID })).agent)
    session.agent ??= (await ctx.agent.list()).data[0].id
    await tell(sessionID, await relay.prompt(session, prompt.text))
  }))
  await ctx.session.hook("context", guarded(async ({ sessionID, system }) => {
    const { context } = await relay.start(await relay.session(sessionID))
    if (context) system.push({ type: "text", text: context })
  }))
  await ctx.tool.hook("execute.before", guarded(async ({ tool, sessionID, agent, id, input }) => {
    if (tool !== "subagent") return
    relay.ask(await relay.session(sessionID, agent), id, input.agent, input.description)
  }))
  await ctx.tool.hook("execute.after", guarded(async (ended) => {
    const { tool, sessionID, id: call, input, result, error } = ended
    const session = await relay.session(sessionID)
    if (tool === "subagent" && error) relay.send(session, "error", { call, error: error.message })
    if (tool !== "shell") return
    const facts = { command: input.command, exit: result?.metadata?.exit }
    relay.send(session, "shell", facts).then((answer) => tell(session.root, answer))
  }))
  await ctx.mcp.transform(guarded((servers) => {
    if (!servers.get("vaultbrain")) servers.set("vaultbrain", mcpServer())
  }))

  const stop = new AbortController()
  guarded(async () => {
    for await (const event of ctx.event.subscribe({ signal: stop.signal })) happened(event)
  })()
  return guarded(async () => {
    stop.abort()
    await relay.end()
  })
}

export default { id: "vaultbrain", server, setup }
