// Stands in for a person in OpenCode 1 and 2: refuses each permission, and compacts at "shorten".
const answer = { reply: "reject", decision: "reject", message: MESSAGE }
export default {
  id: "person",
  server: async ({ client }) => ({
    event: async ({ event: { type, properties } }) => {
      if (type !== "permission.asked") return
      await client._client.post({ url: `/permission/${properties.id}/reply`, body: answer })
    },
    "chat.message": async ({ sessionID: id }, { parts }) => {
      if (parts[0].text !== "shorten") return
      await client.session.summarize({ path: { id }, body: { providerID: "mock", modelID: "m" } })
    },
  }),
  setup: (ctx) => {
    if (!ctx.tool?.hook) return
    ;(async () => {
      for await (const { type, data } of ctx.event.subscribe({})) {
        if (type !== "permission.asked") continue
        await ctx.permission.reply({ sessionID: data.sessionID, requestID: data.id, ...answer })
      }
    })()
  },
}
