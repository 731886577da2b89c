% Gives, for each {Vhost, Name}, where the log of its member on each of Nodes ends. An empty name is Khepri.
fun(Queues, Nodes, Budget) ->
    Deadline = erlang:monotonic_time(millisecond) + Budget,
    Group = fun({_, <<>>}) -> rabbitmq_metadata;
               ({Vhost, Name}) ->
                   {ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(Vhost, queue, Name)),
                   element(1, amqqueue:get_pid(Q))
            end,
    End = fun(Queue, Node) ->
        try
            true = erlang:monotonic_time(millisecond) < Deadline,
            Member = {Group(Queue), binary_to_existing_atom(Node)},
            {ok, #{log := Log} = Overview, _} = ra:member_overview(Member, 2000),
            #{last_written_index_term := {Index, Term}} = Log,
            [{Node, #{term => Term, index => Index, leads => maps:get(leader_id, Overview, none) =:= Member}}]
        catch _:_ -> []
        end
    end,
    [maps:from_list([Found || Node <- Nodes, Found <- End(Queue, Node)]) || Queue <- Queues]
end
