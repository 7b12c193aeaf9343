// usage: node read_with_netron.mjs NETRON_FOLDER MODEL.om
// Opens the model with Netron's own reader, and prints the types of the nodes that it would draw.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const [folder, path] = process.argv.slice(2);
const load = (name) => import(pathToFileURL(resolve(folder, `${name}.js`)));
const { BinaryStream } = await load('base');
const { ModelFactory } = await load('om');

const context = {
  stream: new BinaryStream(new Uint8Array(readFileSync(path))),
  require: load,
  metadata: async () => ({ type: () => null, attribute: () => null, input: () => null }),
  set(_, value) {
    this.value = value;
    return true;
  },
};
const factory = new ModelFactory();
if (!(await factory.match(context))) throw new Error('Netron does not recognise the file');
const model = await factory.open(context);
console.log(JSON.stringify(model.modules[0].nodes.map((node) => node.type.name)));
