// Drives KafkaJS. See README.md.
const { text } = require('node:stream/consumers')
const { Kafka, CompressionTypes, logLevel } = require('kafkajs')

const [command, bootstrap, ...args] = process.argv.slice(2)

// Connects a client of one kind for as long as use runs. KafkaJS would log to standard output.
async function connected(kind, options, use) {
  const logCreator = () => ({ log }) => console.error(JSON.stringify(log))
  const client = new Kafka({ brokers: bootstrap.split(','), logLevel: logLevel.WARN, logCreator })[kind](options)
  await client.connect()
  await use(client)
  await client.disconnect()
}

const commands = {
  version: () => console.log(require('kafkajs/package.json').version),

  create: (...topics) => connected('admin', {}, admin =>
    admin.createTopics({ topics: topics.map(topic => ({ topic, numPartitions: 3, replicationFactor: 1 })) })),

  list: () => connected('admin', {}, async admin => console.log((await admin.listTopics()).join('\n'))),

  produce: () => connected('producer', {}, async producer => {
    const lines = (await text(process.stdin)).trim().split('\n').map(line => line.split(' '))
    const topicMessages = lines.map(([topic, partition, key, value]) => ({ topic, messages: [{ partition: Number(partition), key, value }] }))
    await producer.sendBatch({ topicMessages, compression: CompressionTypes.GZIP })
  }),

  consume: (groupId, ...topics) => connected('consumer', { groupId, maxWaitTimeInMs: 500 }, async consumer => {
    consumer.on(consumer.events.CRASH, () => process.exit(1))
    await consumer.subscribe({ topics, fromBeginning: true })
    await consumer.run({
      eachMessage: async ({ topic, partition, message: m }) => console.log(`${topic} ${partition} ${m.offset} ${m.key} ${m.value}`),
    })
    await text(process.stdin)
  }),
}

commands[command](...args)
