// The embedded engine's start-up script, and its one way to write: steps that add edges are 15 times slower.
// It holds no recommender logic, and data reaches it only as a binding.

import groovy.transform.CompileStatic
import groovy.transform.stc.POJO
import java.lang.management.ManagementFactory
import java.lang.management.MemoryPoolMXBean
import java.lang.reflect.Field
import org.apache.tinkerpop.gremlin.process.traversal.strategy.verification.ReadOnlyStrategy
import org.apache.tinkerpop.gremlin.structure.Direction
import org.apache.tinkerpop.gremlin.structure.Edge
import org.apache.tinkerpop.gremlin.structure.Property
import org.apache.tinkerpop.gremlin.structure.T
import org.apache.tinkerpop.gremlin.structure.Vertex
import org.apache.tinkerpop.gremlin.tinkergraph.structure.TinkerEdge
import org.apache.tinkerpop.gremlin.tinkergraph.structure.TinkerGraph
import org.apache.tinkerpop.gremlin.tinkergraph.structure.TinkerProperty
import org.apache.tinkerpop.gremlin.tinkergraph.structure.TinkerVertex
import org.apache.tinkerpop.shaded.jackson.databind.DeserializationFeature
import org.apache.tinkerpop.shaded.jackson.databind.MappingIterator
import org.apache.tinkerpop.shaded.jackson.databind.ObjectMapper

/** An edge's properties, read-only, in a fifth of the memory that TinkerGraph's own map takes. */
@POJO
@CompileStatic
class EdgeProperties extends AbstractMap<String, Property> {
    Edge edge
    List<String> names // shared by all edges that have the same
    Object[] data

    EdgeProperties(Edge edge, List<String> names, Object[] data) {
        this.@edge = edge
        this.@names = names
        this.@data = data
    }

    Property get(Object name) {
        int place = names.indexOf(name)
        place < 0 ? null : new TinkerProperty(edge, names.get(place), data[place])
    }

    Set<Map.Entry<String, Property>> entrySet() {
        Map<String, Property> all = new LinkedHashMap<>()
        for (String name : names) all.put(name, get(name))
        all.entrySet()
    }
}

@CompileStatic
class GraphWriter {
    // The jars are pinned by their sums, so these private fields cannot move.
    static final Field EDGE_PROPERTIES = field(TinkerEdge, 'properties')
    static final List<Field> ADJACENCY = [field(TinkerVertex, 'inEdges'), field(TinkerVertex, 'outEdges')]

    TinkerGraph graph
    volatile boolean writing
    ObjectMapper json = new ObjectMapper().enable(DeserializationFeature.USE_LONG_FOR_INTS)
    Map<Set<String>, List<String>> shapes = [:]

    /** Applies a delta, which engine/disk.py makes and describes. */
    void apply(String text) {
        writing = true // and if this fails, the engine is started again
        // Row by row, so that what is parsed dies young.
        MappingIterator<List> rows = json.readerFor(List).readValues(text)
        while (rows.hasNext()) {
            List row = rows.next()
            Vertex vertex = find(row.get(1))
            String change = (String) row.get(0)
            if (change.equals('edge')) putEdge(vertex, find(row.get(2)), (String) row.get(3), (Map) row.get(4))
            else if (change.equals('vertex')) putVertex((String) row.get(1), (String) row.get(2), (Map) row.get(3))
            else if (change.equals('unlink')) removeEdges(vertex, row.get(2) as String[], row.get(3) as Set)
            else dropVertex(vertex)
        }
        writing = false
    }

    Vertex find(Object id) {
        graph.vertex(id)
    }

    void putVertex(String id, String label, Map<String, Object> data) {
        Vertex vertex = find(id) ?: graph.addVertex(T.id, id, T.label, label.intern())
        for (String name : vertex.keys() - data.keySet()) vertex.property(name).remove()
        for (Map.Entry<String, Object> entry : data.entrySet()) vertex.property(entry.key, entry.value)
    }

    void putEdge(Vertex source, Vertex target, String label, Map<String, Object> data) {
        List<String> names = shapes.get(data.keySet())
        if (names == null) shapes.put(new HashSet<String>(data.keySet()), names = new ArrayList<String>(data.keySet()))
        Object[] values = new Object[names.size()]
        for (int place = 0; place < values.length; place++) values[place] = data.get(names.get(place))
        Edge edge = source.addEdge(label.intern(), target)
        EDGE_PROPERTIES.set(edge, new EdgeProperties(edge, names, values))
    }

    static void removeEdges(Vertex source, String[] labels, Set targets) {
        for (Edge edge : source?.edges(Direction.OUT, labels)?.toList()) {
            if (targets == null || targets.contains(edge.inVertex().id())) edge.remove()
        }
    }

    static void dropVertex(Vertex vertex) {
        if (vertex == null) return
        // Removing an edge scans the edges at both its ends, which for a hub is quadratic. So empty the hub first.
        List<Edge> edges = vertex.edges(Direction.BOTH).toList()
        for (Field side : ADJACENCY) side.set(vertex, null)
        edges*.remove()
        vertex.remove()
    }

    static Field field(Class owner, String name) {
        owner.getDeclaredField(name).tap { accessible = true }
    }
}

/** Interrupts a read that is filling the heap, as its deadline would, while there is still room for others. */
@CompileStatic
class HeapGuard extends TimerTask {
    static final long ALLOWANCE = 1L << 30
    GraphWriter writer
    Map<Thread, Long> busy = [:] // each working thread, and the heap's use when its work was first seen

    void run() {
        Runtime runtime = Runtime.runtime
        long used = runtime.totalMemory() - runtime.freeMemory()
        Thread[] threads = new Thread[256]
        for (Thread thread : Arrays.copyOf(threads, Thread.enumerate(threads))) {
            if (writer.writing || thread.state != Thread.State.RUNNABLE || !thread.name.contains('-exec-')) {
                busy.remove(thread)
                continue
            }
            long start = busy.get(thread, used)
            if (used - start > Math.min(ALLOWANCE, (runtime.maxMemory() - start) >> 1)) thread.interrupt()
        }
    }
}

/** Collects once the old generation has grown by a sixteenth. The JVM would let garbage fill the whole heap first. */
@CompileStatic
class Sweeper extends TimerTask {
    MemoryPoolMXBean old
    long kept = Long.MAX_VALUE

    void run() {
        long used = old.usage.used
        if (used - (used >> 4) > kept) {
            System.gc()
            kept = old.usage.used
        } else kept = Math.min(kept, used)
    }
}

// No JVM outlives its owner, who holds the other end of this pipe.
Thread.startDaemon { System.in.read(); Runtime.runtime.halt(0) }

def writer = new GraphWriter(graph: graph)
new Timer(true).schedule(new HeapGuard(writer: writer), 0, 50)
def old = ManagementFactory.memoryPoolMXBeans.find { it.name == 'PS Old Gen' }
new Timer(true).schedule(new Sweeper(old: old), 60_000, 300_000)
return [g: graph.traversal().withStrategies(ReadOnlyStrategy.instance()), writer: writer]
